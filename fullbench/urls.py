"""The root of the site's URLs.

/healthz, /readyz and /metrics are answered in `operations.monitoring`, and /mcp and /a2a in `agent_api.router`.
"""

from allauth.account.decorators import secure_admin_login
from django.contrib import admin
from django.urls import include, path

from fullbench.agent_api import reference

# Staff sign in as everyone does, so their second factor and the limits on guessing apply.
admin.site.login = secure_admin_login(admin.site.login)  # type: ignore[method-assign]

handler500 = "fullbench.web.error_pages.handle_server_error"
urlpatterns = [
    path("admin/", admin.site.urls),
    path("llms.txt", reference.llms_txt, name="llms"),
    path("accounts/", include("allauth.urls")),
    path("", include("fullbench.accounts.urls")),
    path("", include("fullbench.credits.urls")),
    path("", include("benchmarks.urls")),
    path("", include("publishing.urls")),
    path("", include("moderation.urls")),
]
