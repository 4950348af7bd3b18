"""`fullbench models`, which lists the catalogue, or brings it up to date."""

from typing import Any

from django.core.management.base import CommandParser

from benchmarks.runs.catalogue import CatalogueEntry
from benchmarks.runs.setups import catalogue_updates, model_sources
from benchmarks.runs.setups.catalogue_updates import Update
from fullbench.cli import base, files
from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.util.text import format_count, format_list
from sandboxes.clients import PUBLIC_CLIENTS

_MAX_FILE_BYTES = 64 * 2**20
# --json has them all.
_MAX_NAMES_SHOWN = 12


class Command(base.Command):
    help = "List the models with their prices and cutoffs, or take new ones and new prices."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument(
            "--update",
            metavar="FILE",
            nargs="?",
            const="",
            help="from a copy of models.dev's api.json; default: from the installed genai-prices",
        )
        parser.add_argument("--dry-run", action="store_true", help="with --update: only show what would change")

    def act(self, **options: Any) -> base.JsonFields:
        if options["update"] is not None:
            return self._update(options["update"], options["dry_run"])
        if options["dry_run"]:
            raise Refusal(Code.USAGE, "--dry-run goes with --update.")
        models = [_as_json(entry) for entry in CatalogueEntry.objects.all()]
        rows = [
            (
                *(each["model"], each["provider"]),
                *(each["prices"][kind] or "?" for kind in ("input", "output")),
                each["cutoff"] or "unknown",
                "withdrawn" if each["withdrawn"] else "" if each["clients"] else "only for evaluations",
            )
            for each in models
        ]
        self.terminal.table(["Model", "Provider", "Input", "Output", "Cutoff", ""], rows)
        self.terminal.say("Prices are US dollars for a million tokens. `fullbench agent list` shows the clients.")
        return {"models": models}

    def _update(self, path: str, is_dry_run: bool) -> base.JsonFields:
        if path:
            source = model_sources.parse_models_dev(files.read_text(path, _MAX_FILE_BYTES), path)
        else:
            source = list(model_sources.read_genai_prices())
        updates = catalogue_updates.plan_updates(source)
        if not is_dry_run:
            catalogue_updates.apply_updates(updates)
        added = [update.entry.model for update in updates if update.is_new]
        changed = _list_fields(updates, "changed")
        kept = _list_fields(updates, "kept")
        self.terminal.table(["Model", "Field", "Was", "Becomes"], [list(row.values()) for row in changed])
        self.terminal.table(
            ["Kept as staff set it", "Field", "Is", "The source has"], [list(row.values()) for row in kept]
        )
        if added:
            self.terminal.say(f"New in {path or 'genai-prices'}: {format_list(added, _MAX_NAMES_SHOWN)}.")
        if added and not is_dry_run:
            self.terminal.say("Evaluations can use them. For public runs, staff give each a client in the admin.")
        verbs = ("Would add", "change") if is_dry_run else ("Added", "changed")
        self.terminal.say(
            f"{verbs[0]} {format_count(len(added), 'model')}, and {verbs[1]} {format_count(len(changed), 'field')}."
        )
        return {"added": added, "changed": changed, "kept": kept}


def _list_fields(updates: list[Update], kind: str) -> list[dict[str, str]]:
    return [
        {"model": update.entry.model, "field": name, "old": old, "new": new}
        for update in updates
        for name, (old, new) in getattr(update, kind).items()
    ]


def _as_json(entry: CatalogueEntry) -> base.JsonFields:
    return {
        "model": entry.model,
        "provider": entry.provider,
        "prices": entry.prices().as_json(),
        "cutoff": entry.cutoff or None,
        "cutoff_source": entry.cutoff_source or None,
        "clients": [name for name, client in PUBLIC_CLIENTS.items() if entry.can_run_in(client)],
        "withdrawn": entry.is_withdrawn,
    }
