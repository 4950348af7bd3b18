"""Programs that the go recipe copies into sandboxes. They use only Python's standard library.

`install` builds an environment, `set_up` compiles the base tree, and `runner` tests a tree. `runner` has `go test` link
each package's test binary and hand it, through `exec_server`, to `package_runner`.

Their text is part of a harness, so any edit changes the digest of every task that is validated later.
"""
