"""Programs that the rust recipe copies into sandboxes. They need only Python's standard library. Start at `runner`.

The runner has `upstream` put upstream's tests and test settings in place, `targets` compile them with `canaries` added,
and `libtest` run them, while `interference` watches for a patch that meddles. `items`, `inline_tests`, `imports` and
`modules` read Rust source, and the host uses them too. `precompile` builds an environment's crates, and `cargo.sh`
hands them on.

Their text is part of a harness, so any edit changes the digest of every task that is validated later.
"""
