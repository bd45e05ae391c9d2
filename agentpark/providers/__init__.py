"""Model services behind one seam. A vendor's SDK is imported by the first call that needs it."""

from agentpark.providers.chat import ChatRequest, OnDelta, Provider, Reply, ToolSpec, Turn
from agentpark.providers.choice import Choice, choose_provider, provider_named
from agentpark.providers.config import ProviderConfig, provider_files

__all__ = [
    "ChatRequest",
    "Choice",
    "OnDelta",
    "Provider",
    "ProviderConfig",
    "Reply",
    "ToolSpec",
    "Turn",
    "choose_provider",
    "provider_files",
    "provider_named",
]
