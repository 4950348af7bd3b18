name: qwen-code
title: Qwen Code
version: 0.24.4
install: {npm: "@qwen-code/qwen-code@{{version}}"}
api: chat
protocol: acp
command: [qwen, --acp, "--model={{model}}", --auth-type=openai, --approval-mode=yolo]
env:
  OPENAI_API_KEY: "{{token}}"
  OPENAI_BASE_URL: "{{base_url}}"
  OPENAI_MODEL: "{{model}}"
  # Otherwise it would start work before its MCP servers had.
  QWEN_CODE_LEGACY_MCP_BLOCKING: "1"
files:
  .qwen/settings.json: |
    {
      "model": {"reasoningEffort": "{{effort}}"},
      "general": {"enableAutoUpdate": false},
      "privacy": {"usageStatisticsEnabled": false},
      "ui": {"enableFollowupSuggestions": false},
      "memory": {"enableManagedAutoMemory": false, "enableManagedAutoDream": false},
      "tools": {"disabled": ["web_fetch", "web_search"]}
    }
efforts: [low, medium, high, xhigh, max]
instruction_files: [QWEN.md, AGENTS.md, /.qwen/rules/]
skills: [/.qwen/skills/, /.agents/skills/]
subagents: /.qwen/agents/
mcp_settings: [.qwen/settings.json, .mcp.json]
hide: /.qwen/
