"""`fullbench withdraw` takes a page off the public site, or puts it back."""

from typing import Any

from django.core.management.base import CommandParser

from benchmarks.cli.base import SuiteOrBenchmarkCommand
from fullbench.cli.base import JsonFields
from fullbench.host import site
from publishing.actions import visibility


class Command(SuiteOrBenchmarkCommand):
    help = "Take a page, with all its versions, off the public site."

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("--undo", action="store_true", help="put it back as it was")

    def act_on_subject(self, **options: Any) -> JsonFields:
        if options["undo"]:
            page = visibility.put_back(self.member, self.subject)
        else:
            page = visibility.withdraw(self.member, self.subject)
        url = site.origin() + page.get_absolute_url()
        newest = visibility.newest_release(page)
        if not newest:
            self.terminal.say(f"Nothing has been released at {url}.")
        elif page.withdrawn_at:
            self.terminal.say(f"{url} is withdrawn. Its snapshots are kept, and any copy that you exported stays up.")
            self.terminal.say(f"To put it back: fullbench withdraw {self.subject} --undo")
        else:
            self.terminal.say(f"{url} is live.")
        return {"address": page.address, "digest": newest and newest.digest, "withdrawn": bool(page.withdrawn_at)}
