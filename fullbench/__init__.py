"""The base that every other app builds on. It imports none of them: they add their parts to `hooks` instead.

Each folder imports only from the lines below its own:

    management/           the commands that run and look after a site
    cli/                  the `fullbench` command: parsing, output and exit statuses
    operations/           first use, the worker, `doctor`, monitoring, backups and cleanup
    accounts/             signing up, a workspace's settings pages and tools, data export and deletion
    credits/, agent_api/  the ledger and Stripe; the tool registry, served over MCP and A2A
    web/, mail/           the base classes of pages and forms, and the web server; outgoing email
    workspaces/           users, workspaces, roles, invitations, API tokens and provider keys
    jobs/, ratelimits/    background work under leases; rate limits and duplicate forms
    host/                 processes, git, HTTP, stored files, caches and the database
    util/                 small helpers with no models
    errors.py             `Refusal` and `Fault`
"""
