from django.urls import path, re_path

from publishing.pages import contribute, publish
from publishing.public.parts import PARTS
from publishing.public.views import directory, page_parts, subscriptions, well_known
from publishing.signing import json_schema, keyring
from publishing.snapshot import log_entries

_PAGE, _VERSION = "b/<slug:address>", "b/<slug:address>/v/<int:number>"

urlpatterns = [
    path("", directory.home, name="home"),
    path("b", directory.index, name="pages"),
    path("b/feed.xml", directory.feed, name="feed"),
    path("b/by/<slug:handle>", directory.creator, name="creator"),
    *(
        path(
            f"{prefix}{part.route}", page_parts.embed if name == "embed" else page_parts.part, {"name": name}, name=name
        )
        for name, part in PARTS.items()
        for prefix in ((_PAGE, _VERSION) if part.of_each_version else (_PAGE,))
    ),
    path(f"{_PAGE}/follow", subscriptions.follow, name="follow"),
    *(path(f"{prefix}/add-a-model", contribute.fork_view, name="add-model") for prefix in (_PAGE, _VERSION)),
    path("follow/<slug:token>", subscriptions.confirm, name="confirm-follow"),
    path("unsubscribe/<slug:token>", subscriptions.unsubscribe, name="unsubscribe"),
    re_path(r"^(?:b|b/.+|models)/$", page_parts.respelt, name="respelt"),
    path("models", directory.models, name="models"),
    path("models/<path:name>", directory.model, name="model"),
    path("terms", directory.terms, name="terms"),
    path("sitemap.xml", directory.sitemap, name="sitemap"),
    path("robots.txt", directory.robots, name="robots"),
    path(keyring.KEYS_PATH, well_known.keys, name="keys"),
    path(log_entries.LOG_PATH, well_known.log, name="log"),
    path(log_entries.LOG_PATH.replace(".json", "-<int:page>.json"), well_known.log, name="log"),
    path(json_schema.SCHEMA_PATH, well_known.format_schema, name="schema"),
    path("workspaces/<int:workspace>/creator", publish.ProfilePage.as_view(), name="creator-profile"),
    path("benchmarks/<int:pk>/versions/<int:number>/publish", publish.PublishPage.as_view(), name="publish"),
    path(
        "benchmarks/<int:pk>/versions/<int:number>/contribute", contribute.ContributePage.as_view(), name="contribute"
    ),
]
