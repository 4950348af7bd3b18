"""Users, workspaces and roles, and the actions on them. Their pages and agent tools are in `fullbench.accounts`.

Start at `models`: every action in Fullbench takes a `Member`, and checks its role with `Member.require`.

    teams, invitations         who is in a workspace
    api_tokens                 how a program acts as a member
    provider_keys, encryption  the keys of model providers and forges, and how they are stored
    local                      the member that the command line acts as

It imports only `host` and `util`.
"""
