"""What all of the site's pages share, and the server that they run in. It holds no page of its own but the errors.

Start at `pages.SignedInPage`, which signs in, authorises, validates a form and shows a refusal. `forms` has the base
form and its fields, and `asgi_server`, `asgi_middleware` and `proxies` are the server's side. It imports `workspaces`,
`ratelimits` and what is below them.
"""
