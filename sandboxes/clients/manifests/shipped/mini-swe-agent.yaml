name: mini-swe-agent
version: 2.4.6
install: {pypi: "mini-swe-agent=={{version}}"}
# With tools and an effort, OpenAI's newer models take only the Responses API.
api: [responses, chat, messages]
# The gateway enforces the limit on cost, so its own is off.
command:
  - mini
  - --task={{prompt}}
  - --yolo
  - --exit-immediately
  - --cost-limit=0
  - --config=mini.yaml
  - --config=model.model_kwargs.reasoning_effort={{effort}}
env:
  MSWEA_CONFIGURED: "true"
  MSWEA_COST_TRACKING: ignore_errors
  MSWEA_MODEL_RETRY_STOP_AFTER_ATTEMPT: "3"
  LITELLM_LOCAL_MODEL_COST_MAP: "True"
by_api:
  responses:
    args: ["--model=openai/responses/{{model}}", '--config=model.model_kwargs.allowed_openai_params=["reasoning_effort"]']
    env: {OPENAI_API_BASE: "{{base_url}}", OPENAI_API_KEY: "{{token}}"}
  chat:
    args: ["--model=openai/{{model}}", '--config=model.model_kwargs.allowed_openai_params=["reasoning_effort"]']
    env: {OPENAI_API_BASE: "{{base_url}}", OPENAI_API_KEY: "{{token}}"}
  messages:
    args: ["--model=anthropic/{{model}}"]
    env: {ANTHROPIC_API_BASE: "{{base_url}}", ANTHROPIC_API_KEY: "{{token}}"}
efforts: [low, medium, high]
hide: /mini.yaml
