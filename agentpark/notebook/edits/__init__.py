"""Edits of a notebook, as functions from source to source. The phone, the canvas and MCP all use them."""
