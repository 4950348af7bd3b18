import gc
from importlib import import_module

from fullbench import wsgi  # isort: skip  (it sets Django up, which the others need)
from fullbench.agent_api import router
from fullbench.web import asgi_middleware

application = asgi_middleware.when_whole(
    router.beside(asgi_middleware.on_threads(wsgi.application)), router.too_large()
)

# What is loaded now stays for good. Looking through it again would add over 100 ms to a page now and then.
import_module("fullbench.urls")
gc.collect()
gc.freeze()
