"""An agent's only way out. It holds the provider's key; the agent holds a token that is good for one attempt."""
