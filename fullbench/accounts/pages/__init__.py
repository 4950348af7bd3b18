"""The pages of a workspace's settings, one module for each tab. Their templates are in `templates/workspaces/`.

Each action calls one function of `fullbench.workspaces` or of `fullbench.accounts.deletion`.
"""
