"""Runs a graph over a file of cases, and scores it."""
