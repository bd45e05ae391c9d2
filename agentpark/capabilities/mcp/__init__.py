"""The MCP client. The SDK is imported by the first connection."""
