"""The gateway, through which an agent reaches its provider. It holds the key; the agent holds a token for one attempt.

A request goes through these modules in turn, so start with `server`:

    server       checks the token, the route and the model, and removes the provider's own tools from the request
    forwarder    sends it on with the real key, and retries transient failures
    reply_relay  streams the reply back, and reads its events (`streams`) for usage and errors
    session      enforces the attempt's limits, and adds each request to its `traffic`

This package may import `providers` and `network`.
"""
