"""The screen, mouse and keyboard. The `desktop` extra's libraries are imported by the first use."""
