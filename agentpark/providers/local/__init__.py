"""The embedded provider: llama.cpp in a child process, behind an OpenAI-compatible loopback server."""

from agentpark.providers.local.server import LocalServer, local_server, stop_local_servers
from agentpark.providers.local.source import STARTER

__all__ = ["STARTER", "LocalServer", "local_server", "stop_local_servers"]
