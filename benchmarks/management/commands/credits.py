from typing import Any

from benchmarks.runs.costs import billing
from fullbench.cli import base
from fullbench.credits import ledger, prices
from fullbench.util.text import format_count
from fullbench.workspaces.local import local_member

_SHOWN = 20


class Command(base.Command):
    help = "Show the workspace's credits, its quota and the end of its ledger."

    def act(self, **options: Any) -> base.JsonFields:
        workspace = local_member().workspace
        balance, left, entries = ledger.balance(workspace), billing.quota_left(workspace), workspace.ledger.reverse()
        costs = prices.price_list()
        latest = list(entries[:_SHOWN])[::-1]
        rows = [(f"{each.created_at:%Y-%m-%d %H:%M}", each.kind, f"{each.amount:,}", each.subject) for each in latest]
        self.terminal.table(["UTC", "Entry", "Credits", "For"], rows)
        self.terminal.say(f"Balance: {format_count(balance, 'credit')}. Public attempts left this month: {left:,}.")
        self.terminal.say(f"A validation costs {costs['validation']:,}, and an attempt {costs['attempt']:,}.")
        self.terminal.say(f"In the large sandbox: {costs['large_validation']:,} and {costs['large_attempt']:,}.")
        listed = [{"kind": each.kind, "amount": each.amount, "subject": each.subject} for each in latest]
        return {"balance": balance, "quota_left": left, "prices": costs, "entries": listed}
