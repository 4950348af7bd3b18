"""Sets up one git tree in a sandbox, and then runs its tests or hands it to an agent.

Start with `base.Workbench`. `factory` picks the subclass for a harness: `junit` for a project's own test command, and
`kernel` for Linux. `git_trees` applies patches in a git index, `patches` captures them from a sandbox, and `reports`
and `ktap` parse test results. This package may import `builds`, `backends` and `tampering`, but not `recipes`.
"""
