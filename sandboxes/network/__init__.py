"""The HTTP proxy through which a sandbox reaches the hosts that it is allowed. A sandbox has no other network.

Start with `proxy`, which has the rules for builds and for agents. `proxy_server` speaks HTTP to the sandbox,
`connections` connects to the hosts, and `certificates` lets the proxy read HTTPS. `socket_servers` serves on the Unix
sockets that sandboxes are given. Of the rest of the app, this package may import only `protocol`.
"""
