"""The Agent node: a model, its tools and its memory."""

from agentpark.nodes._agent.agent import Agent

__all__ = ["Agent"]
