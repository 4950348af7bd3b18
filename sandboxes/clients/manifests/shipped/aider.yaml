name: aider
title: Aider
version: 0.86.2
install: {pypi: "aider-chat=={{version}}"}
api: [chat, messages]
command:
  - aider
  - --message-file={{prompt_file}}
  - --yes-always
  # For a model that it does not know, it would have whole files written out again.
  - --edit-format=diff
  - --no-show-model-warnings
  - --no-auto-commits
  - --no-gitignore
  - --no-detect-urls
  - --no-check-update
  - --no-show-release-notes
  - --no-analytics
  - --no-pretty
env: {LITELLM_LOCAL_MODEL_COST_MAP: "True"}
by_api:
  chat:
    args: ["--model=openai/{{model}}", "--weak-model=openai/{{model}}"]
    env: {OPENAI_API_BASE: "{{base_url}}", OPENAI_API_KEY: "{{token}}"}
  messages:
    args: ["--model=anthropic/{{model}}", "--weak-model=anthropic/{{model}}", --cache-prompts]
    env: {ANTHROPIC_API_BASE: "{{base_url}}", ANTHROPIC_API_KEY: "{{token}}"}
hide: ["/.aider*", /.env]
ignore: "/.aider*"
