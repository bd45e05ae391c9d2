"""The fault campaign. pytest runs it short; `python -m tests.faults` runs it long."""
