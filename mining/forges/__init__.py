"""Reads pull requests and issues from forges, which are GitHub and GitLab. Start at `api`, the HTTP client.

`linked_issues` finds the texts that a spec is drafted from. `pull_requests` mines a private source by pull request.

This package imports `mining.models` and `mining.git`.
"""
