"""The ASGI application: /mcp and /a2a go to the agent API, and every other request to Django on a pool of threads."""

import gc
from importlib import import_module

from fullbench import wsgi  # isort: skip  (it sets Django up, which the others need)
from fullbench.agent_api import router
from fullbench.web import asgi_middleware

application = asgi_middleware.buffer_requests(
    router.with_agent_api(asgi_middleware.run_on_threads(wsgi.application)),
    too_large=router.too_large_response(),
)

# What is loaded now stays for good. Scanning it for garbage would add over 100 ms to a page now and then.
import_module("fullbench.urls")
gc.collect()
gc.freeze()
