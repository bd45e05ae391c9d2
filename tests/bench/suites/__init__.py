"""One module a suite. Each has `rows(quick)`, which returns a list of `harness.Row`."""
