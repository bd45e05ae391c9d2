"""The park as an MCP server. Its tools are the service's operations, within what the owner has switched on."""
