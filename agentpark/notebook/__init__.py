"""Load, outline and run marimo notebooks."""
