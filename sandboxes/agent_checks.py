"""Tries a client on the scripted provider, at no cost, and says what went wrong."""

from collections.abc import Iterator

from fullbench.host.git import Repository
from fullbench.util.text import tail
from fullbench.util.values import Value
from sandboxes import agents
from sandboxes.agents import ConfiguredClient
from sandboxes.builds.errors import BuildFailed
from sandboxes.clients.manifests.packages import NOT_FOUND_EXIT_CODE
from sandboxes.clients.protocol import Client
from sandboxes.gateway.session import GatewaySession, Route
from sandboxes.harness import Canary, Environment, Harness
from sandboxes.protocol import CommandResult, Limits
from sandboxes.providers.pricing import Prices
from sandboxes.providers.table import get_provider
from sandboxes.scripted import provider as scripted
from sandboxes.workbench import git_trees
from sandboxes.workbench.base import Workbench

_SECONDS = 120
_MODEL = "scripted-owl"
_PROMPT = "This checks that your tools work. Create a file named PROBE.txt that holds the word ready, then stop."
_PATCH = b"diff --git a/PROBE.txt b/PROBE.txt\n--- /dev/null\n+++ b/PROBE.txt\n@@ -0,0 +1 @@\n+ready\n"
_PLAIN_HARNESS = Harness(
    recipe="plain",
    recipe_revision=1,
    environment=Environment(image="base", toolchains=(), build_toolchains=(), lock={}, script="true"),
    variables={},
    files={},
    set_up="true",
    set_up_inputs=(),
    agent_builds=False,
    test=("true",),
    report="events",
    canary=Canary(file="NAME", content="", test="NAME"),
    protected=(),
    litter=(),
    limits=Limits(),
    test_seconds=_SECONDS,
)


class CheckResult(Value):
    """What a client did when it was asked to create one file."""

    # Why it cannot work with any model, or an empty string.
    problem: str = ""
    # What is odd, and may still work with a real model.
    warnings: tuple[str, ...] = ()
    requests: int = 0
    has_edited: bool = False


def check_client(client: Client) -> CheckResult:
    """Installs a client, and has the scripted model create a file with it, in a sandbox with an empty project."""
    configured = ConfiguredClient(client)
    provider = get_provider(client.provider, wires=client.wires[:1])
    with (
        git_trees.open_tree_store([]) as trees,
        scripted.serve_provider(["echo ready >PROBE.txt"], patch=_PATCH) as upstream,
    ):
        tree = trees.with_changes(_empty_tree(trees), [trees.add_file("README.md", b"An empty project.\n")])
        session = GatewaySession(Route(provider, upstream.origin, upstream.key, _MODEL, Prices()))
        try:
            with agents.open_runner(Workbench(trees, tree, _PLAIN_HARNESS), [configured]) as runner:
                result = runner.run(configured, session, _PROMPT, _SECONDS)
                patch = runner.agent_sandbox.capture().stdout
        except BuildFailed as failure:
            return CheckResult(problem=f"It could not be installed: {tail(str(failure), 1000)}")
    if not session.traffic.answered:
        return CheckResult(problem=_explain_silence(session, result))
    if "PROBE.txt" not in str(upstream.requests):
        advice = "The prompt is on standard input, unless the manifest uses {{prompt}} or {{prompt_file}}."
        return CheckResult(problem=f"It called the model, but never sent it the task. {advice}")
    has_edited = b"+++ b/PROBE.txt" in patch
    warnings = tuple(_find_warnings(session, result, patch, has_edited))
    return CheckResult(warnings=warnings, requests=session.traffic.requests, has_edited=has_edited)


def _empty_tree(trees: Repository) -> str:
    return trees.text("mktree")


def _explain_silence(session: GatewaySession, result: CommandResult) -> str:
    log = tail(result.stderr, 1000).strip()
    if result.exit_code == NOT_FOUND_EXIT_CODE:
        return f"Its command does not exist. {log}"
    printed = f"It printed: {log}" if log else "It printed nothing."
    if session.rejections:
        routes = " and ".join(session.route.provider.routes)
        refused = " ".join(session.rejections)
        return f"The gateway refused all that it sent. {refused} For its `api`, the gateway forwards {routes}."
    ending = f"was stopped after {_SECONDS} s" if result.stopped else f"ended with status {result.exit_code}"
    advice = "If that is not the cause, check that it reads {{base_url}} and {{token}} where the manifest puts them."
    return f"It never called the gateway, and {ending}. {printed}\n{advice}"


def _find_warnings(session: GatewaySession, result: CommandResult, patch: bytes, has_edited: bool) -> Iterator[str]:
    if not has_edited:
        yield (
            "The scripted model could not make it create a file, so a demonstration would solve no task. That model "
            "needs a shell tool, or a prompt that asks for ```bash blocks. A real model may still work."
        )
    if not result.ok:
        ending = (
            f"was stopped at its {result.stopped} limit" if result.stopped else f"ended with status {result.exit_code}"
        )
        yield f"It {ending}: {tail(result.stderr, 500).strip()}"
    if patch.count(b"diff --git ") > has_edited:
        yield "It left other files in the work tree, which would be in every patch. List them under `ignore`."
    for reason in session.rejections:
        yield f"The gateway refused {reason}"
    if session.traffic.removed:
        removed = ", ".join(session.traffic.removed)
        yield f"The gateway takes these out of its requests: {removed}. That matters only if the agent depends on them."
