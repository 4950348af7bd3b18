"""Stores A2A tasks in the database, so that any server process can answer a request about any A2A task."""

from datetime import UTC

from a2a import types
from a2a.server.context import ServerCallContext
from a2a.server.tasks import TaskStore
from a2a.utils.errors import InvalidParamsError
from django.db.models import QuerySet

from fullbench.agent_api.dispatch import run_in_thread
from fullbench.agent_api.models import AgentTask
from fullbench.agent_api.tool_types import PAGE_SIZE
from fullbench.util.text import sanitize


class DatabaseTaskStore(TaskStore):
    """A store that keeps A2A tasks in the database. Each is visible only to the API token that made it.

    An A2A task's message history is not saved, since a message may hold a provider key.
    """

    async def save(self, task: types.Task, context: ServerCallContext) -> None:
        # The history is left out, since the message in it may hold a key.
        stored = types.Task()
        stored.CopyFrom(task)
        del stored.history[:]
        fields = {
            "context": _fit_column(task.context_id),
            "state": task.status.state,
            "document": stored.SerializeToString(),
            "changed_at": task.status.timestamp.ToDatetime(UTC),
        }
        token_id = int(context.user.user_name)
        name = _fit_column(task.id)
        await run_in_thread(lambda: AgentTask.objects.update_or_create(fields, token_id=token_id, name=name))

    async def get(self, task_id: str, context: ServerCallContext) -> types.Task | None:
        row = await run_in_thread(_tasks_of_caller(context).filter(name=_fit_column(task_id)).first)
        return _parse_task(row) if row else None

    async def delete(self, task_id: str, context: ServerCallContext) -> None:
        await run_in_thread(_tasks_of_caller(context).filter(name=_fit_column(task_id)).delete)

    async def list(self, params: types.ListTasksRequest, context: ServerCallContext) -> types.ListTasksResponse:
        return await run_in_thread(_list_page, _tasks_of_caller(context), params)


def _list_page(rows: QuerySet[AgentTask], params: types.ListTasksRequest) -> types.ListTasksResponse:
    """Returns one batch of the A2A tasks that match a list request, the newest first.

    The request's `page_token` is the id of the last row of the previous batch.
    """
    if params.context_id:
        rows = rows.filter(context=_fit_column(params.context_id))
    if params.status:
        rows = rows.filter(state=params.status)
    if params.HasField("status_timestamp_after"):
        rows = rows.filter(changed_at__gte=params.status_timestamp_after.ToDatetime(UTC))
    total = rows.count()
    size = params.page_size or PAGE_SIZE
    if params.page_token:
        rows = rows.filter(pk__lt=_parse_page_token(params.page_token))
    # A task is saved only once, so its id gives the order. One more row shows whether there is a next page.
    page = list(rows.order_by("-pk")[: size + 1])
    return types.ListTasksResponse(
        tasks=map(_parse_task, page[:size]),
        next_page_token=str(page[size - 1].pk) if len(page) > size else "",
        page_size=size,
        total_size=total,
    )


def _parse_page_token(token: str) -> int:
    if not (token.isascii() and token.isdigit() and len(token) < 19):
        raise InvalidParamsError(message="That is not a page token of ours.")
    return int(token)


def _tasks_of_caller(context: ServerCallContext) -> QuerySet[AgentTask]:
    return AgentTask.objects.filter(token=int(context.user.user_name))


def _parse_task(row: AgentTask) -> types.Task:
    task = types.Task()
    task.ParseFromString(bytes(row.document))
    return task


def _fit_column(name: str) -> str:
    return sanitize(name)[:200]
