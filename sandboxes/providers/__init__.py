"""The model APIs: what may be sent to each, how its replies are read, and what its errors and tokens mean.

Start with `protocol`, then read `anthropic` as an example. `table` finds a provider by its name, `conditions` and
`failures` classify their errors, `pricing` prices their tokens, and `completions` asks a model one question with no
agent. This package imports nothing else from the app.

To add a provider:

1. Add its row to `fullbench/provider_rows.py`.
2. Write a module of the same name here. Its `apis` function returns a `protocol.Provider` for each format that it
   speaks. For a known format, subclass that format's provider and override what differs, as `azure` does.
3. If it has errors of its own, add them to `conditions`. One that is not listed counts against the provider, never the
   agent. Add them, as it really sends them, to `sandboxes.scripted.failures`, and say what each must mean in
   tests/sandboxes/providers/expected_conditions.py.
4. For a new format, also add a `WireFormat`, and teach `sandboxes.conversations` to read it and `sandboxes.scripted` to
   answer in it.
"""
