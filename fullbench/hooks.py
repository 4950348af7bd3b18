"""Apps add to these lists when Django loads them, so that nothing below has to import them."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal


@dataclass(frozen=True)
class Finding:
    """One line of `fullbench doctor`."""

    group: Literal["settings", "backends", "recipes", "egress"]
    name: str
    ok: bool
    detail: str
    fix: str = ""
    # False for what the product can do without, as it stands.
    needed: bool = True


@dataclass(frozen=True)
class Step:
    """Where one step of a benchmark stands."""

    name: str
    state: Literal["waiting", "working", "done", "failed"]
    summary: str
    command: str = ""
    done: int = 0
    total: int = 0
    url: str = ""
    # For the creator's pages: where it is done, and what to do there.
    page: str = ""
    advice: str = ""
    seconds_left: float | None = None
    # Whether the steps before it would be done in vain until this one is.
    comes_first: bool = False


doctor_checks: list[Callable[[], Iterable[Finding]]] = []

# Each compares an app's secret with what the database knows of it, and gives only what is wrong.
secret_checks: list[Callable[[], Iterable[Finding]]] = []

# Called by each sweep, so about once a minute. Each queues whatever has come due.
on_sweep: list[Callable[[], None]] = []

# Called on every host, about twice a minute. Each removes from the cache what has been deleted from the database.
cache_erasers: list[Callable[[], None]] = []

# Called after a host has trimmed its cache. Each removes the copies that it keeps elsewhere of what has gone.
after_cache_pruning: list[Callable[[], None]] = []

# Each names what this machine can run, for the operator's list of workers.
worker_abilities: list[Callable[[], Iterable[str]]] = []

# Each gives the digests of the stored files that an app's rows name.
stored_files: list[Callable[[], Iterable[str]]] = []

# Each is called after a restore, with the data folder that the backup was taken from.
on_restore: list[Callable[[str], None]] = []

# The steps that follow a benchmark's run. Each takes the benchmark.
later_steps: list[Callable[[Any], Step]] = []

# Sections that a higher app adds to a page, by the page's name. Each takes the page, and gives its HTML.
panels: defaultdict[str, list[Callable[[Any], str]]] = defaultdict(list)

# A workspace's pages, after those of its own app: each one's title, and the name of its URL.
settings_pages: list[tuple[str, str]] = []

# What to know before spending money on a run. Each takes the version and the entrants' names.
run_warnings: list[Callable[[Any, Sequence[str]], Iterable[str]]] = []

# Each is called with a catalogue entry, in the transaction in which staff add it.
on_new_model: list[Callable[[Any], None]] = []

# Each takes a version whose ranking its owner has changed, and says what shows the old one still, or gives nothing.
after_unranking: list[Callable[[Any], str]] = []

# Each gives an app's part of a person's download, by section. These take the user, and those a workspace they head.
account_data: list[Callable[[Any], dict[str, Any]]] = []
workspace_data: list[Callable[[Any], dict[str, Any]]] = []

# Each erases an app's part of what is being deleted. These take the primary owner, from the top app down.
on_workspace_deletion: list[Callable[[Any], None]] = []
# These take the user, while the account still has its addresses.
on_account_deletion: list[Callable[[Any], None]] = []


def collect_run_warnings(version: Any, entrants: Sequence[str]) -> list[str]:
    return [said for caution in run_warnings for said in caution(version, entrants)]
