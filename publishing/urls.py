"""The URLs of the public site, and of the signed-in pages that publish and contribute."""

from django.urls import URLPattern, path, re_path

from publishing.pages import contribute, fork, profile, publish, refresh, suite_publish
from publishing.public.parts import PARTS
from publishing.public.views import directory, page_parts, subscriptions, well_known
from publishing.signing import json_schema, keyring
from publishing.snapshot import log_entries

_NEWEST_VERSION = "b/<slug:address>"
_NUMBERED_VERSION = "b/<slug:address>/v/<int:number>"
_BENCHMARK_VERSION = "benchmarks/<int:pk>/versions/<int:number>"


def _part_patterns() -> list[URLPattern]:
    """Returns the URL patterns for the HTML views, images and files of a public page, which `PARTS` lists.

    An item that differs between versions gets a second pattern, under /v/NUMBER.
    """
    patterns = []
    for name, part in PARTS.items():
        view = page_parts.serve_embed if name == "embed" else page_parts.serve_part
        patterns.append(path(_NEWEST_VERSION + part.route, view, {"name": name}, name=name))
        if part.is_per_version:
            patterns.append(path(_NUMBERED_VERSION + part.route, view, {"name": name}, name=name))
    return patterns


urlpatterns = [
    # Lists of pages.
    path("", directory.home, name="home"),
    path("b", directory.page_list, name="pages"),
    path("b/feed.xml", directory.site_feed, name="feed"),
    path("b/by/<slug:handle>", directory.creator_detail, name="creator"),
    # One page.
    *_part_patterns(),
    path(f"{_NEWEST_VERSION}/follow", subscriptions.follow, name="follow"),
    path(f"{_NEWEST_VERSION}/add-a-model", fork.fork_view, name="add-model"),
    path(f"{_NUMBERED_VERSION}/add-a-model", fork.fork_view, name="add-model"),
    re_path(r"^(?:b|b/.+|models)/$", page_parts.redirect_to_canonical, name="canonical-redirect"),
    # Links in mail.
    path("follow/<slug:token>", subscriptions.confirm, name="confirm-follow"),
    path("unsubscribe/<slug:token>", subscriptions.unsubscribe, name="unsubscribe"),
    # The rest of the public site.
    path("models", directory.model_list, name="models"),
    path("models/<path:name>", directory.model_detail, name="model"),
    path("terms", directory.terms, name="terms"),
    path("sitemap.xml", directory.sitemap, name="sitemap"),
    path("robots.txt", directory.robots, name="robots"),
    # For verifiers.
    path(keyring.KEYS_PATH, well_known.keys, name="keys"),
    path(log_entries.LOG_PATH, well_known.log_page, name="log"),
    path(log_entries.LOG_PATH.replace(".json", "-<int:page>.json"), well_known.log_page, name="log"),
    path(json_schema.SCHEMA_PATH, well_known.schema, name="schema"),
    # Signed-in pages.
    path("workspaces/<int:workspace>/creator", profile.ProfilePage.as_view(), name="creator-profile"),
    path(f"{_BENCHMARK_VERSION}/publish", publish.PublishPage.as_view(), name="publish"),
    path(f"{_BENCHMARK_VERSION}/contribute", contribute.ContributePage.as_view(), name="contribute"),
    path("benchmarks/<int:pk>/refresh", refresh.RefreshPage.as_view(), {"of_suite": False}, name="refresh"),
    path("suites/<int:pk>/refresh", refresh.RefreshPage.as_view(), {"of_suite": True}, name="refresh-suite"),
    path("suites/<int:pk>/publish", suite_publish.PublishSuitePage.as_view(), name="publish-suite"),
]
