"""The tools that a coding agent can call, offered over MCP and A2A. Each app defines its own in a `tools` module.

Start at `registry`, which turns a typed function into a tool, and `dispatch`, which authorises and runs one call.

    tool_types, error_results   the types that tools share, and how a refusal is worded for an agent
    router                      authenticates requests to /mcp and /a2a
    mcp_server, a2a_server      the two protocols
    reference                   /llms.txt, the docs' tool reference and the agent skill

The app's label is `tools`. It imports `web`, `workspaces` and what is below them.
"""
