"""Programs that the node recipe copies into sandboxes.

`modules.cjs` installs and links the dependencies, and `prefetch.cjs` speeds up locking them.

`runner.cjs` starts the project's test runner with one of the reporters (`jest.cjs`, `vitest.mjs`, `mocha.cjs`,
`node.cjs`), which send it their results through `events.cjs`.
For tap and AVA, `tap_stream.cjs` saves the runner's TAP and `tap_results.cjs` reads it. `typescript.cjs` compiles
tests that cannot be run as they are, and `compile_cache.cjs` keeps compiled code between a validation's runs.

Their text is part of a harness, so any edit changes the digest of every task that is validated later.
"""

from sandboxes.recipes.project_files import read_resource


def read_program(name: str) -> str:
    """Returns the source of one of the programs in this folder."""
    return read_resource(__name__, name)
