"""The four kinds of benchmark, and what each kind may do.

Code that depends on a benchmark's kind asks `benchmark.can`, as in `if benchmark.can.be_published`. A new kind, or a
new difference between kinds, is then a change to this file alone.
"""

from dataclasses import dataclass

from django.db import models


class Kind(models.TextChoices):
    """The way in which a benchmark was made, which never changes."""

    # Mined from a public repository, to be published as a page.
    PUBLIC = "public"
    # A copy of a published page's tasks, on which another workspace runs its own entrants.
    FORK = "fork"
    # Mined from a local or private repository, or made private on request. Nothing of it is published.
    PRIVATE = "private"
    # Made of tasks that came from another runner. It is private too.
    IMPORTED = "imported"


PRIVATE_KINDS = (Kind.PRIVATE, Kind.IMPORTED)


@dataclass(frozen=True, kw_only=True)
class Capabilities:
    """The things that a kind of benchmark may do. Anything that a kind's entry leaves out is not allowed."""

    # Its tasks come from a repository's history.
    be_mined: bool = False
    # It has YAML settings, such as its own test commands.
    change_settings: bool = False
    # Its specs are its own, and not those of a page.
    draft_specs: bool = False
    # A version can become a page.
    be_published: bool = False
    # A version can be added to the page that it was forked from.
    be_contributed: bool = False
    # It has evaluations, which reuse verdicts, and its ready tasks can be exported without a freeze.
    run_evaluations: bool = False
    # It takes every model in the catalogue, including withdrawn ones and those at endpoints that a person controls.
    use_any_model: bool = False
    # Its attempts do not count against the workspace's monthly quota.
    run_without_quota: bool = False
    # A public benchmark's page discloses its runs, so deleting it would hide them.
    be_deleted_with_runs: bool = False
    # It does not need a team workspace.
    be_in_personal_workspace: bool = False


_WHEN_PRIVATE = {
    "draft_specs": True,
    "run_evaluations": True,
    "use_any_model": True,
    "run_without_quota": True,
    "be_deleted_with_runs": True,
    "be_in_personal_workspace": True,
}

CAPABILITIES = {
    Kind.PUBLIC: Capabilities(be_mined=True, change_settings=True, draft_specs=True, be_published=True),
    Kind.FORK: Capabilities(be_mined=True, be_contributed=True),
    Kind.PRIVATE: Capabilities(be_mined=True, change_settings=True, **_WHEN_PRIVATE),
    Kind.IMPORTED: Capabilities(**_WHEN_PRIVATE),
}
