"""Runs untrusted code in sandboxes: builds a project's environment, runs its tests, and lets a coding agent work on it.

This app knows nothing of benchmarks and has no database tables. It takes a git tree and a harness, and returns results.
Start with `protocol` (what a sandbox is), then `harness` (how a tree is built and tested), then `workbench/`.

Each entry imports only from those below it, and from `fullbench`:

    diagnostics/      what this machine can run, and the proof that its sandboxes have no network
    agents            runs coding clients in a sandbox, connected to the gateway
    project_packages  the names under which a project is published, which an agent may not download
    recipes/          reads a project's files and writes its harness
    workbench/        sets up a tree in a sandbox, and tests it or hands it to an agent
    builds/           installs toolchains and dependencies, and builds Dockerfiles
    clients/          the coding programs, such as Codex, and their transcripts
    scripted/         a fake provider for tests and demonstrations
    gateway/          forwards an agent's requests to its provider, and meters them
    providers/        the model APIs: their formats, errors and prices
    backends/         bubblewrap and Docker, which make the sandboxes
    network/          the HTTP proxy through which a sandbox reaches the hosts that it is allowed
    harness           how one tree is built and tested, as plain data
    protocol          the interface of a sandbox and of a backend
    images            the root file systems
    tampering/        screens a patch for attempts to cheat the tests
"""
