"""`fullbench withdraw` takes a page off the public site, or puts it back."""

from typing import Any

from django.core.management.base import CommandParser

from benchmarks.cli.base import BenchmarkCommand
from fullbench.cli.base import JsonFields
from fullbench.host import site
from publishing.actions import visibility


class Command(BenchmarkCommand):
    help = "Take a benchmark's page, with all its versions, off the public site."
    suggests_next = False

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("--undo", action="store_true", help="put it back as it was")

    def act_on_benchmark(self, **options: Any) -> JsonFields:
        if options["undo"]:
            page = visibility.put_back(self.member, self.benchmark)
        else:
            page = visibility.withdraw(self.member, self.benchmark)
        url = site.origin() + page.get_absolute_url()
        newest = visibility.newest_release(page)
        if not newest:
            self.terminal.say(f"Nothing has been released at {url}.")
        elif page.withdrawn_at:
            self.terminal.say(f"{url} is withdrawn. Its snapshots are kept, and any copy that you exported stays up.")
            self.terminal.say(f"To put it back: fullbench withdraw {self.benchmark} --undo")
        else:
            self.terminal.say(f"{url} is live.")
        return {"address": page.address, "digest": newest and newest.digest, "withdrawn": bool(page.withdrawn_at)}
