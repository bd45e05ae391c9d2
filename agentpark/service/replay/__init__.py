"""Turns a run into a file, and that file into a test."""
