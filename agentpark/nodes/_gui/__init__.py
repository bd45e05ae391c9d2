"""The GuiAgent node: a vision model that works the desktop."""

from agentpark.nodes._gui.agent import GuiAgent

__all__ = ["GuiAgent"]
