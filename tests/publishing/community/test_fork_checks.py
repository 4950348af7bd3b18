"""Each way in which a fork can differ from its page is named, and is warned of before a run spends money."""

from html import unescape

import pytest

from benchmarks.runs.models import Try
from benchmarks.runs.results import unrank
from benchmarks.tasks.definitions import Definition
from benchmarks.tasks.models import Revision
from fullbench.host import storage
from fullbench.util.values import canonical_json
from publishing.actions import publications
from publishing.community import contributions, forks
from tests.publishing.helpers import OPUS, refusal_of
from tests.support import worlds


# Each of these functions makes one difference, and returns the words that must report it.
def change_a_statement(version, contributor):
    entry = version.tasks.first()
    changed = Definition(statement="Easier.", blueprint=entry.revision.definition().blueprint)
    digest = storage.put(canonical_json(changed))
    entry.revision = Revision.objects.create(benchmark=version.benchmark, digest=digest, packs=[])
    entry.save()
    return f"Task {entry.ref} has a changed statement."


def drop_a_task(version, contributor):
    entry = version.tasks.last()
    entry.attempts.all().delete()
    entry.delete()
    return f"Task {entry.ref} is missing."


def hide_an_entrant(version, contributor):
    worlds.add_run(contributor, version, 3, ["codex:gpt-5.5"])
    unrank.unrank_entrant(contributor, version, "codex:gpt-5.5", "It did badly, so hide it.")
    return "codex:gpt-5.5 ran on this version and is hidden"


def open_egress(version, contributor):
    Try.objects.filter(attempt__task__version=version).update(attestation={"checks": {"all": False}})
    return f"{OPUS} ran without attested closed egress."


def allow_more_time(version, contributor):
    version.agent_seconds *= 2
    version.save()
    return "An attempt had 60 minutes, and the page's had 30."


def run_too_few_repetitions(version, contributor):
    worlds.add_run(contributor, version, 2, ["codex:gpt-5.5"])
    return "codex:gpt-5.5 has 2 repetitions, and the page needs 3."


@pytest.mark.parametrize(
    "change", [change_a_statement, drop_a_task, hide_an_entrant, open_egress, allow_more_time, run_too_few_repetitions]
)
def test_each_difference_is_refused_by_name(fork, contributor, browse, change):
    expected = change(fork, contributor)
    refusal = refusal_of(contributions.contribute, contributor, fork)
    assert refusal.code == "does_not_match"
    [_, difference] = refusal.message.splitlines()
    assert expected in difference
    assert expected in unescape(browse("outsider").get(fork.get_absolute_url()).text)


def test_the_estimate_warns_of_results_that_could_not_be_contributed_or_ranked(fork, contributor, browse):
    difference = change_a_statement(fork, contributor)
    estimate = browse("outsider").get(f"{fork.get_absolute_url()}/run?entrant={OPUS}&repetitions=3").text
    assert difference in estimate
    assert f"{OPUS} could be listed on the page, and not ranked: cutoff too recent" in estimate


def test_a_fork_that_has_moved_to_the_newest_version_is_not_told_to_fork_again(
    fork, contributor, creator, world, browse
):
    second = worlds.add_version(world)
    worlds.add_run(creator, second, 3)
    newest = publications.publish(creator, second, "calc", "Ours", "")
    client = browse("outsider")
    url = f"{fork.get_absolute_url()}/contribute"
    assert "fork the page again" in client.get(url).text

    forks.fork_page(contributor, newest)
    page = client.get(url).text
    assert "fork the page again" not in page
    assert "prepare from the page under Specs" in page
