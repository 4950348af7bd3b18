from fullbench import serving
from fullbench.management.commands import web


class Command(web.Command):
    help = "Run the site and the workers."

    def until_stopped(self) -> None:
        serving.work_until_stopped()
