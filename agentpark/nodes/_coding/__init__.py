"""The nodes of coding pipelines."""

from agentpark.nodes._coding.nodes import CodingTask, MergeBranch

__all__ = ["CodingTask", "MergeBranch"]
