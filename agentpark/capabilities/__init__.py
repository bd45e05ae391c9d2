"""What agents can use: tools, MCP servers, skills and plugins."""
