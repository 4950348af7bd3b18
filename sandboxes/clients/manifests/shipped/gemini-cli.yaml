name: gemini-cli
title: Gemini CLI
version: 0.72.0
install: {npm: "@google/gemini-cli@{{version}}"}
api: gemini
command: [gemini, "--model={{model}}", --approval-mode=yolo, --extensions=none]
env:
  GEMINI_API_KEY: "{{token}}"
  GOOGLE_GEMINI_BASE_URL: "{{base_url}}"
  GEMINI_CLI_TRUST_WORKSPACE: "true"
  GEMINI_CLI_NO_RELAUNCH: "true"
files:
  # The overrides keep its helpers, such as the one that shortens a long conversation, on the same model.
  .gemini/settings.json: |
    {
      "general": {"enableAutoUpdate": false, "enableAutoUpdateNotification": false},
      "privacy": {"usageStatisticsEnabled": false},
      "security": {"auth": {"selectedType": "gemini-api-key"}},
      "advanced": {"ignoreLocalEnv": true},
      "tools": {"exclude": ["google_web_search", "web_fetch"]},
      "mcpServers": {{mcp_servers}},
      "modelConfigs": {"customOverrides": [
        {"match": {"model": "{{model}}"}, "modelConfig": {"generateContentConfig": {"thinkingConfig": {"thinkingLevel": "{{effort}}"}}}},
        {"match": {"overrideScope": "core"}, "modelConfig": {"model": "{{model}}"}}
      ]}
    }
efforts: [low, medium, high]
instruction_files: GEMINI.md
skills: [/.gemini/skills/, /.agents/skills/]
subagents: /.gemini/agents/
mcp_settings: [.gemini/settings.json, .mcp.json]
hide: /.gemini/
