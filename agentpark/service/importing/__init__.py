"""Turns a workspace of the original AgentPark into a park."""
