"""A scripted model behind a real HTTP server, for testing graphs without a key."""

from agentpark.testing.replies import Call, Fail, Raw, Say
from agentpark.testing.request import Request
from agentpark.testing.server import ScriptedModel

__all__ = ["Call", "Fail", "Raw", "Request", "Say", "ScriptedModel"]
