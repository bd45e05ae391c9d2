"""Runs, scheduling, cancellation and events."""
