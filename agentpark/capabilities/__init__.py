"""What agents can use: tools."""
