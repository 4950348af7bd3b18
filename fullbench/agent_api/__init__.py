"""Agent tools: one registry, offered over MCP and A2A. Each app keeps its own in a module named `tools`."""
