"""A2A's tasks in the database, so that any process can answer for one. Only the token that made one sees it."""

from datetime import UTC

from a2a import types
from a2a.server.context import ServerCallContext
from a2a.server.tasks import TaskStore
from a2a.utils.errors import InvalidParamsError
from django.db.models import QuerySet

from fullbench.agent_api.dispatch import off_the_loop
from fullbench.agent_api.models import AgentTask
from fullbench.agent_api.tool_types import PAGE_SIZE
from fullbench.util.text import sanitize


class DatabaseStore(TaskStore):
    async def save(self, task: types.Task, context: ServerCallContext) -> None:
        kept = types.Task()
        kept.CopyFrom(task)
        del kept.history[:]
        fields = {
            "context": _short(task.context_id),
            "state": task.status.state,
            "document": kept.SerializeToString(),
            "changed_at": task.status.timestamp.ToDatetime(UTC),
        }
        token, name = int(context.user.user_name), _short(task.id)
        await off_the_loop(lambda: AgentTask.objects.update_or_create(fields, token_id=token, name=name))

    async def get(self, task_id: str, context: ServerCallContext) -> types.Task | None:
        row = await off_the_loop(_own(context).filter(name=_short(task_id)).first)
        return _task(row) if row else None

    async def delete(self, task_id: str, context: ServerCallContext) -> None:
        await off_the_loop(_own(context).filter(name=_short(task_id)).delete)

    async def list(self, params: types.ListTasksRequest, context: ServerCallContext) -> types.ListTasksResponse:
        return await off_the_loop(_page, _own(context), params)


def _page(rows: QuerySet[AgentTask], params: types.ListTasksRequest) -> types.ListTasksResponse:
    """The newest first. A task is saved once, so its key gives the order."""
    if params.context_id:
        rows = rows.filter(context=_short(params.context_id))
    if params.status:
        rows = rows.filter(state=params.status)
    if params.HasField("status_timestamp_after"):
        rows = rows.filter(changed_at__gte=params.status_timestamp_after.ToDatetime(UTC))
    total, size, before = rows.count(), params.page_size or PAGE_SIZE, params.page_token
    if before and not (before.isascii() and before.isdigit() and len(before) < 19):
        raise InvalidParamsError(message="That is not a page token of ours.")
    found = list((rows.filter(pk__lt=int(before)) if before else rows).order_by("-pk")[: size + 1])
    return types.ListTasksResponse(
        tasks=map(_task, found[:size]),
        next_page_token=str(found[size - 1].pk) if len(found) > size else "",
        page_size=size,
        total_size=total,
    )


def _own(context: ServerCallContext) -> QuerySet[AgentTask]:
    return AgentTask.objects.filter(token=int(context.user.user_name))


def _task(row: AgentTask) -> types.Task:
    task = types.Task()
    task.ParseFromString(bytes(row.document))
    return task


def _short(name: str) -> str:
    return sanitize(name)[:200]
