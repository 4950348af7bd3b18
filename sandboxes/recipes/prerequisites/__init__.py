"""What a project's tests need beyond its recipe: services, Debian packages, variables and a set-up step.

Start at `settings`, which is what a person writes. `harnesses` adds those to the harness of any recipe, and `services`
writes the scripts that start the servers.
"""
