"""The staff's admin. Staff can read all that is published, but cannot edit results, snapshots, the log or the ledger.

Start at `base`, whose `decision_action` makes the actions of `cases` and `publications`. Each action calls one
function of `moderation`.
"""

from django.contrib import admin

from moderation.admin import cases, publications, staff, workspaces

__all__ = ["cases", "publications", "staff", "workspaces"]

admin.site.site_header = admin.site.site_title = "Fullbench staff"
