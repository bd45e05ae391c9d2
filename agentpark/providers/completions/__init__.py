"""Streaming Chat Completions, for OpenAI and every server that resembles it."""
