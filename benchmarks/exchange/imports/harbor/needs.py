"""Says what a Harbor task needs that a sandbox cannot give, from its files or from the log of its failure."""

import re
from collections.abc import Iterator

from benchmarks.exchange import task_files
from benchmarks.exchange.imports.harbor import installs, task_settings
from benchmarks.exchange.imports.harbor.installs import TEST_SCRIPT
from benchmarks.exchange.imports.harbor.task_settings import Settings
from benchmarks.exchange.task_files import Files
from fullbench.errors import Refusal
from fullbench.util.text import format_list, one_line
from sandboxes.builds import dockerfiles
from sandboxes.protocol import LARGE_LIMITS
from sandboxes.recipes.project_files import dict_at

_SOLVE_SCRIPT = "solution/solve.sh"
_SCRIPTS = (TEST_SCRIPT, _SOLVE_SCRIPT)
_MAX_CONTEXT_BYTES = 64 * 2**20
_DOWNLOAD_COMMAND = re.compile(
    r"(?m)^[^#\n]*\b(apt(-get)? +(-\S+ +){0,20}(update|install)|pip3? +install|uvx|uv +(add|pip|sync|tool)"
    r"|npm +(i|install|ci)|npx|(curl|wget) .{0,300}https?://(?!localhost|127)|git +clone)\b.*"
)
_FAILED_INSTALL = re.compile(r"(?m)^It needs a network while tests/test\.sh runs .{,200}")
_PERMISSION_ERROR = re.compile(
    r"(?m)^.*(Read-only file system|Permission denied|Operation not permitted|are you root).*"
)


def predict_needs(files: Files, settings: Settings) -> list[str]:
    """Returns a sentence for each thing that the task's files show it to need. Nothing is built or run."""
    rewritten, moved = installs.move_to_build_time(files)
    needs = [*blocking_needs(files, settings), *network_needs(rewritten)]
    if moved.packages:
        packages = one_line(format_list(list(dict.fromkeys(moved.packages))))
        needs.append(f"It needs tools that tests/test.sh installs. They go in at build time: {packages}.")
    return needs


def scripts_as_run(files: Files) -> Files:
    """Returns a Harbor task's test script and solution script, after the test script's installs have been moved out.

    These are the only files that `explain_failure` needs.
    """
    rewritten, _ = installs.move_to_build_time(files)
    return {path: file for path, file in rewritten.items() if path in _SCRIPTS}


def explain_failure(scripts: Files, log: str) -> list[str]:
    """Returns sentences that suggest why a Harbor task's solution or tests failed, from its scripts and the output.

    Each sentence names something that the task seems to need: a package that did not install, a network, or root.
    """
    needs = [*map(one_line, _FAILED_INSTALL.findall(log)[:5]), *network_needs(scripts)]
    if not needs and (denied := _PERMISSION_ERROR.search(log)):
        needs.append(f"It needs root, or to write outside its working folder: {one_line(denied[0])[:200]}")
    return needs


def network_needs(scripts: Files) -> Iterator[str]:
    """Yields a sentence for each of the task's scripts that still downloads something while it runs."""
    for path in _SCRIPTS:
        script = scripts[path].content.decode(errors="replace") if path in scripts else ""
        if download := _DOWNLOAD_COMMAND.search(script):
            yield installs.describe_network_need(path, script, download.start(), download[0])


def blocking_needs(files: Files, settings: Settings) -> Iterator[str]:
    """Yields a sentence for each reason why a Harbor task cannot be imported, judging by its files and settings.

    The reasons are unsupported features, exceeded limits, missing files, and a Dockerfile that cannot be parsed.
    """
    yield from _unsupported_features(files, settings)
    yield from _exceeded_limits(files, settings)
    yield from _missing_files(files, settings)
    if task_settings.has_image(files, settings):
        try:
            dockerfiles.parse_dockerfile(task_settings.dockerfile(files, settings))
        except Refusal as refusal:
            yield f"It needs a plainer Dockerfile. {refusal.message}"


def _unsupported_features(files: Files, settings: Settings) -> Iterator[str]:
    environment = dict_at(settings, "environment")
    if any(re.fullmatch(r"environment/(docker-)?compose\.ya?ml", path) for path in files):
        yield "It needs Docker Compose, for environment/docker-compose.yaml. A sandbox is one container."
    if environment.get("gpus") or environment.get("tpu"):
        yield "It needs a GPU or a TPU."
    if str(environment.get("os")).lower() == "windows":
        yield "It needs Windows."
    if environment.get("mcp_servers"):
        yield "It needs MCP servers beside the agent."
    if environment.get("healthcheck"):
        yield "It needs a service that is kept running, for its health check."
    if settings.get("steps"):
        yield "It needs several steps, each with its own tests. A task here has one."
    if "tests/Dockerfile" in files or dict_at(settings, "verifier", "environment").get("docker_image"):
        yield "It needs an image of its own for its tests."
    if secrets := _host_variables(settings):
        yield f"It needs secrets from the host: {', '.join(sorted(secrets))}."


def _host_variables(settings: Settings) -> set[str]:
    """Returns the environment variables that Harbor's task.toml takes from the host, as ${NAME} with no default."""
    names: set[str] = set()
    for table in ("environment", "verifier", "solution"):
        for value in dict_at(settings, table, "env").values():
            names.update(re.findall(r"\$\{(\w+)\}", str(value)))
    return names


def _exceeded_limits(files: Files, settings: Settings) -> Iterator[str]:
    if task_settings.number(settings, "environment", "memory_mb", default=0, maximum=10**9) > LARGE_LIMITS.memory_mb:
        yield f"It needs over {LARGE_LIMITS.memory_mb:,} MB of memory."
    if sum(len(file.content) for file in task_files.subfolder(files, "environment").values()) > _MAX_CONTEXT_BYTES:
        yield f"It needs over {_MAX_CONTEXT_BYTES // 2**20} MiB of files in environment/."


def _missing_files(files: Files, settings: Settings) -> Iterator[str]:
    if not task_settings.has_image(files, settings):
        yield "It needs environment/Dockerfile, or a docker_image."
    # A task with several steps keeps its scripts in the steps' folders.
    if not settings.get("steps"):
        if TEST_SCRIPT not in files:
            yield "It needs tests/test.sh."
        if _SOLVE_SCRIPT not in files:
            yield "It needs solution/solve.sh, to be proved sound."
