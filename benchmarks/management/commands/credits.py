"""`fullbench credits`, which shows the workspace's credits, quota and ledger."""

from typing import Any

from benchmarks.runs.costs import billing
from fullbench.cli import base
from fullbench.credits import ledger, prices
from fullbench.util.text import format_count
from fullbench.workspaces.local import local_member

_ENTRIES_SHOWN = 20


class Command(base.Command):
    help = "Show the workspace's credits, its quota and the end of its ledger."

    def act(self, **options: Any) -> base.JsonFields:
        workspace = local_member().workspace
        balance = ledger.balance(workspace)
        quota_left = billing.quota_left(workspace)
        costs = prices.price_list()
        entries = list(workspace.ledger.reverse()[:_ENTRIES_SHOWN])[::-1]
        rows = [
            (f"{entry.created_at:%Y-%m-%d %H:%M}", entry.kind, f"{entry.amount:,}", entry.subject) for entry in entries
        ]
        self.terminal.table(["UTC", "Entry", "Credits", "For"], rows)
        self.terminal.say(f"Balance: {format_count(balance, 'credit')}.")
        if billing.is_bound_by_quota(workspace):
            self.terminal.say(f"Public attempts left this month: {quota_left:,}.")
        self.terminal.say(f"A validation costs {costs['validation']:,}, and an attempt {costs['attempt']:,}.")
        self.terminal.say(f"In the large sandbox: {costs['large_validation']:,} and {costs['large_attempt']:,}.")
        entry_fields = [{"kind": entry.kind, "amount": entry.amount, "subject": entry.subject} for entry in entries]
        return {"balance": balance, "quota_left": quota_left, "prices": costs, "entries": entry_fields}
