"""The model APIs: what may be sent to each, how its replies are read, and what its errors and tokens mean.

Start with `protocol`, then read `anthropic` as an example. `table` lists the providers, `conditions` and `failures`
classify their errors, `pricing` prices their tokens, and `completions` asks a model one question with no agent.
This package imports nothing else from the app.

To add a provider:

1. Write a class that implements `protocol.Provider`. If the service speaks a known format, subclass that format's
   provider and override what differs, as `bedrock` and `compatible` do.
2. Add it to PROVIDERS in `table`, which lets evaluations use it. PUBLIC_PROVIDERS lets published runs use it too.
3. Add its error codes to `conditions`. An error that is not listed there counts against the provider, never the agent.
4. Add its errors, as it really sends them, to `sandboxes.scripted.failures`, and say what each must mean in
   tests/sandboxes/providers/expected_conditions.py.
5. For a new format, also add a `WireFormat`, list it in the `wires` of a client that speaks it, and teach
   `sandboxes.scripted` to answer in it.
"""
