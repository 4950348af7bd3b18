"""Expands an evaluation's blocks into setups, one for each combination of a block's lists, and names them."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path

from benchmarks import credentials
from benchmarks.evaluations import setup_descriptions
from benchmarks.evaluations.config import allowed_hosts, contexts, named_files, step_resolver
from benchmarks.evaluations.config.contexts import ContextReader
from benchmarks.evaluations.config.evaluation_file import Block, EvaluationFile, Step
from benchmarks.evaluations.config.step_resolver import StepError
from benchmarks.runs.catalogue import CatalogueEntry
from benchmarks.runs.setup_facts import AgentFacts, EvaluatedFacts
from benchmarks.runs.setups.controls import CONTROLS
from benchmarks.runs.setups.prompts import PLACEHOLDER
from benchmarks.runs.setups.resolved import ResolvedSetup, ResolvedStep
from benchmarks.runs.setups.workspace_clients import WorkspaceClients
from benchmarks.tasks.models import Task
from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.util.text import parse_dollars
from fullbench.util.values import digest_of
from fullbench.util.yaml_files import Document, KeyPath
from fullbench.workspaces import provider_keys
from fullbench.workspaces.models import Workspace
from mining.models import Source
from sandboxes.agent_files import Context

# One value for each axis of a step, such as {"model": "gpt-5.5", "effort": "low"}.
AxisValues = Mapping[str, str]


class Matrix:
    """The setups of an evaluation's file, as they would run in a workspace.

    `tasks` are the ready tasks that the evaluation would run on, as far as they are known. Contexts are read from
    `checkout`, which is by default the source's own folder, if it is one.
    """

    def __init__(
        self,
        document: Document,
        file: EvaluationFile,
        workspace: Workspace,
        source: Source | None,
        tasks: Sequence[Task] = (),
        checkout: Path | None = None,
    ) -> None:
        self._document = document
        self._file = file
        self._workspace = workspace
        self._source = source
        self._tasks = tasks
        self._catalogue = list(CatalogueEntry.objects.all())
        self._clients = WorkspaceClients(workspace)
        if not checkout and source and source.repository.startswith("/"):
            checkout = Path(source.repository)
        self._context_reader = ContextReader(source, checkout if workspace.is_local else None)
        self._contexts: dict[tuple[str, str], Context] = {}
        # The setups that are left out because an earlier one of the same block is the very same, with its name.
        self.duplicates: dict[str, str] = {}

    def setups(self) -> list[ResolvedSetup]:
        """Returns all the setups that the evaluation's file expands to, each with a unique name.

        Refuses if the file has a mistake, and names the line where a single key or block is at fault.
        """
        setups: list[ResolvedSetup] = []
        block_by_identity: dict[str, int] = {}
        for index, block in enumerate(self._file.blocks):
            for setup in self._expand_block(block, ("blocks", index)):
                identity = setup.facts.identity
                if identity not in block_by_identity:
                    block_by_identity[identity] = index
                    setups.append(setup)
                elif block_by_identity[identity] != index:
                    raise self._document.refusal(("blocks", index), f"{setup.name} is a setup of an earlier block too.")
                elif any(step.context for step in setup.steps):
                    self.duplicates[setup.name] = next(each.name for each in setups if each.facts.identity == identity)
        if len({step.is_paid for setup in setups for step in setup.steps}) > 1:
            message = "Made-up models and real ones cannot share an evaluation."
            raise Refusal(Code.MIXED_DEMO, message, "Run them apart.")
        return _make_names_unique(setups)

    def _expand_block(self, block: Block, key_path: KeyPath) -> Iterator[ResolvedSetup]:
        hosts = sorted({*self._parse_hosts(self._file.hosts, ()), *self._parse_hosts(block.hosts, key_path)})
        if block.tool in CONTROLS:
            if other_keys := sorted(block.model_fields_set - {"tool"}):
                raise self._document.refusal((*key_path, other_keys[0]), "A control takes no other key.")
            yield self._build_setup(block.tool, steps=[], hosts=[])
            return
        steps = block.all_steps()
        for index, step in enumerate(steps):
            self._require_named_files(step, _step_key_path(block, key_path, index))
        for combination in product(*(_combinations(step) for step in steps)):
            resolved_steps = [
                self._resolve_step(block, key_path, index, values, hosts) for index, values in enumerate(combination)
            ]
            yield self._build_setup(_setup_name(block, combination, resolved_steps), resolved_steps, hosts)

    def _parse_hosts(self, typed_hosts: Sequence[str], key_path: KeyPath) -> Iterator[str]:
        for index, host in enumerate(typed_hosts):
            try:
                yield allowed_hosts.parse_allowed_host(host, self._source, self._workspace.is_local)
            except Refusal as refusal:
                host_path = (*key_path, "hosts", index)
                raise self._document.refusal(host_path, refusal.message, refusal.code, *refusal.next_steps) from None

    def _require_named_files(self, step: Step, key_path: KeyPath) -> None:
        """Refuses a step if the value of a client option names a file that the client could not read or use."""
        for name, values in step.options.items():
            for index, value in enumerate(values):
                if problem := named_files.problem_with_option(name, value, self._tasks):
                    raise self._document.refusal((*key_path, "options", name, index), problem)

    def _resolve_step(
        self, block: Block, key_path: KeyPath, index: int, values: AxisValues, hosts: list[str]
    ) -> ResolvedStep:
        step = block.all_steps()[index]
        name = _step_names(block)[index]
        try:
            resolved = step_resolver.resolve_step(
                step, values, name, hosts, self._catalogue, self._clients, self._workspace.is_local
            )
            self._validate_step(resolved, is_first=index == 0)
            if values["context"]:
                resolved = self._add_context(resolved, step, values, hosts)
        except StepError as error:
            error_path = (*_step_key_path(block, key_path, index), *error.key_path)
            raise self._document.refusal(error_path, str(error), error.code, *error.next_steps) from None
        return resolved

    def _add_context(self, resolved: ResolvedStep, step: Step, values: AxisValues, hosts: list[str]) -> ResolvedStep:
        """Returns a step with the context that `values` names. Raises StepError if it cannot be read or used."""
        name = values["context"]
        place = step.context[name]
        client = self._clients.find(step.tool, values["version"])
        assert client
        if (place.ref or place.folder) and not place.files and not client.conventions.context_patterns:
            message = f"{client.title} reads no agent files by itself, so name the files that it should have."
            raise StepError(message, "context", name)
        key = (place.model_dump_json(), f"{client.name} {client.version}")
        try:
            context = self._contexts.get(key) or self._contexts.setdefault(
                key, self._context_reader.read(place, client)
            )
            contexts.require_read(context, client, resolved.facts.prompt)
        except Refusal as refusal:
            raise StepError(
                refusal.message, "context", name, code=refusal.code, next_steps=refusal.next_steps
            ) from None
        for server, host in contexts.remote_hosts(context):
            if host not in hosts:
                raise StepError(f"The MCP server {server} is at {host[:100]}. Add that to `hosts`.", "context", name)
        facts = resolved.facts.model_copy(
            update={"context": digest_of(context), "context_summary": contexts.summarize(context)}
        )
        return replace(resolved, facts=facts, context=context)

    def _validate_step(self, step: ResolvedStep, is_first: bool) -> None:
        """Raises StepError if a step conflicts with the rest of the evaluation's file.

        That is so if the file says `free` and the step's model is not free, if a budget or a cost limit applies and the
        model has no prices, or if the first step's prompt uses {{previous}}.
        """
        model = step.facts.model
        if self._file.free and not step.is_free:
            was_free = step.facts.access_class == "free_tier"
            problem = "is no longer available" if was_free else "is not recorded as a free tier"
            message = f"The run is declared free, and {model} at {step.provider.title} {problem}."
            advice = "Staff record offers in the admin's catalogue."
            raise StepError(message, "model", code=Code.NOT_FREE, next_steps=[advice])
        if (self._file.budget or self._cost_limit([step])) and not step.prices.can_be_capped:
            message = f"{model} has no price to cap."
            raise StepError(message, "model", code=Code.PRICE_UNKNOWN, next_steps=["Give it `prices`."])
        if is_first and "previous" in PLACEHOLDER.findall(step.facts.prompt):
            raise StepError("No step comes before this one, so it has no {{previous}}.", "prompt")

    def _cost_limit(self, steps: Sequence[ResolvedStep]) -> int | None:
        """Returns an attempt's cost limit in microdollars, or None if no limit is set.

        It is the lowest of the evaluation file's limit and the limits on the stored provider keys that the paid steps
        use.
        """
        keys = [provider_keys.find_key(self._workspace, step.provider.name) for step in steps if step.is_paid]
        limits = [key.limit_microdollars for key in keys if key and key.limit_microdollars]
        if self._file.limit and steps:
            limits.append(parse_dollars(self._file.limit))
        return min(limits, default=None)

    def _build_setup(self, name: str, steps: list[ResolvedStep], hosts: list[str]) -> ResolvedSetup:
        limit = self._cost_limit(steps)
        unpriced = [step.facts.model for step in steps if not step.prices.can_be_capped]
        if limit and unpriced:
            message = f"A key's limit holds for {name}, and {unpriced[0]} has no price."
            raise Refusal(Code.PRICE_UNKNOWN, message, "Give it `prices`.")
        facts = EvaluatedFacts(
            name=name[:200],
            agent=_agent_facts(steps[-1]) if steps else None,
            steps=tuple(step.facts for step in steps),
            hosts=tuple(hosts),
            image_definitions=(),
            limits=(),
            agent_seconds=self._file.minutes * 60,
            limit_microdollars=limit,
            limit_tokens=self._file.token_limit if steps else None,
        )
        providers = {step.provider.key_variable: step.provider for step in steps if step.is_paid}
        if not providers:
            return ResolvedSetup(facts, tuple(steps))
        from_environment = [
            variable for variable, provider in providers.items() if not credentials.is_stored(self._workspace, provider)
        ]
        return ResolvedSetup(
            facts.with_default_limit(is_priced=not unpriced),
            tuple(steps),
            key_variables=tuple(sorted(from_environment or providers)),
            key_is_stored=not from_environment,
        )


def _combinations(step: Step) -> list[AxisValues]:
    axes = step.axes()
    return [dict(zip(axes, values, strict=True)) for values in product(*axes.values())]


def _step_key_path(block: Block, block_path: KeyPath, index: int) -> KeyPath:
    return (*block_path, "steps", index) if block.steps else block_path


def _step_names(block: Block) -> list[str]:
    """Returns the name of each step of a block. The only step of a block that is not a pipeline has an empty name."""
    return [step.name or f"step {number}" for number, step in enumerate(block.steps, 1)] or [""]


def _agent_facts(step: ResolvedStep) -> AgentFacts:
    return AgentFacts(**{field: getattr(step.facts, field) for field in AgentFacts.model_fields})


def _setup_name(block: Block, combination: Sequence[AxisValues], resolved_steps: Sequence[ResolvedStep]) -> str:
    """Returns a setup's name: the name of its block, followed by its value from each list that has several values."""
    step_names = _step_names(block)
    base_name = block.name or " → ".join(step_names)
    has_model_in_name = not base_name
    if has_model_in_name:
        base_name = f"{block.tool}:{resolved_steps[0].facts.model}"
    details = []
    for step, step_name, values in zip(block.all_steps(), step_names, combination, strict=True):
        for axis, choices in step.axes().items():
            if len(choices) > 1 and not (axis == "model" and has_model_in_name):
                details.append(f"{step_name} {_format_axis_value(axis, values[axis])}".strip())
    return f"{base_name} ({', '.join(details)})" if details else base_name


def _format_axis_value(axis: str, value: str) -> str:
    if axis.startswith("options."):
        return setup_descriptions.format_option(axis.removeprefix("options."), value)
    if axis == "version":
        return f"v{value}"
    if axis == "instructions" and value.isdigit():
        return f"instructions {value}"
    return value


def _make_names_unique(setups: list[ResolvedSetup]) -> list[ResolvedSetup]:
    """Returns the setups, with a suffix added to each name that several setups share.

    The suffix is the effort, provider or client version in which the setups differ, or else a number such as "no. 2".
    """
    for field in ("effort", "provider", "client_version"):
        setups = _add_differing_field(setups, field)
    totals = Counter(setup.name for setup in setups)
    numbers: Counter[str] = Counter()
    unique = []
    for setup in setups:
        numbers[setup.name] += 1
        unique.append(_with_suffix(setup, f"no. {numbers[setup.name]}") if totals[setup.name] > 1 else setup)
    return unique


def _add_differing_field(setups: list[ResolvedSetup], field: str) -> list[ResolvedSetup]:
    """Returns the setups, renamed where that tells apart setups that share a name and differ in the given field.

    Each such setup gets its value of the field added to its name.
    """
    values = [getattr(setup.facts.agent, field, "") for setup in setups]
    values_by_name = defaultdict(set)
    for setup, value in zip(setups, values, strict=True):
        values_by_name[setup.name].add(value)
    return [
        _with_suffix(setup, value) if value and len(values_by_name[setup.name]) > 1 else setup
        for setup, value in zip(setups, values, strict=True)
    ]


def _with_suffix(setup: ResolvedSetup, suffix: str) -> ResolvedSetup:
    return replace(setup, facts=setup.facts.model_copy(update={"name": f"{setup.name} ({suffix})"}))
