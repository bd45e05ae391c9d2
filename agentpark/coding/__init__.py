"""Coding agents: their CLIs, their git worktrees and the pool that they share."""
