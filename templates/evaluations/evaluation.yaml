{% autoescape off %}# yaml-language-server: $schema=schemas/evaluation.json
attempts: 3  # of each setup on each task
# limit: 20    # US dollars for one attempt
# budget: 100  # and for the whole run
blocks:{% for tool, model in blocks %}
  - tool: {{ tool }}{% if model %}
    model: {{ model }}{% endif %}{% empty %}
  # These models are made up and cost nothing. For real ones, try claude-sonnet-5-5 and gpt-6.2-sol.
  - tool: claude-code
    model: scripted-owl
  - tool: codex
    model: scripted-wren{% endfor %}
    # effort: [low, high]  # each list multiplies its block
{% endautoescape %}