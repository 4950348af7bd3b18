"""Someone else's task.toml folder as a task: its image's working folder is the tree, and its reward is one test."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

from benchmarks.exchange import task_files
from benchmarks.exchange.imports import harbor_installs
from benchmarks.exchange.imports.external_tasks import NEEDS_DOCKER, BuiltTask, UnmetNeeds, tree_of
from benchmarks.exchange.imports.harbor_installs import NOT_INSTALLED, Tools
from benchmarks.exchange.task_files import File, Files
from benchmarks.tasks.definitions import Blueprint
from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.util.text import format_list, likely_cause, one_line
from sandboxes import images
from sandboxes.backends import architecture
from sandboxes.builds import bundles, dockerfiles, environments
from sandboxes.builds.errors import BuildFailed
from sandboxes.harness import Canary, Environment, Harness
from sandboxes.protocol import LARGE_LIMITS, OUT_DIR, Command, Limits
from sandboxes.recipes.project_files import dict_at
from sandboxes.recipes.python.dependencies import UV_TOOLCHAIN
from sandboxes.workbench import reports
from sandboxes.workbench.base import Workbench
from sandboxes.workbench.git_trees import PatchDoesNotApply, TreeStore

# Where its tests are laid in the work tree. /tests leads there.
TESTS = ".harbor-tests"
_MOST_CONTEXT_BYTES = 64 * 2**20
_TEST_SCRIPT = "tests/test.sh"
_SCRIPTS = (_TEST_SCRIPT, "solution/solve.sh")
_DECIDING = "task::reward"
# Only the work tree and a few other folders can be written in a sandbox, so Harbor's places are links to those.
_REARRANGE = f"""
here=$PWD; [ "$here" != / ] || here=/app; mkdir -p "$here"; cd /; mv "$here" /seed
[ "$here" = /work ] || ln -s /work "$here"
find /seed -name .git -prune -exec rm -rf {{}} +
find /seed -mindepth 1 -type d -empty -exec sh -c 'touch "$0/.keep"' {{}} ';'
rm -rf /tests /logs /solution; ln -s /work/{TESTS} /tests; ln -s {OUT_DIR} /logs; ln -s /tmp/solution /solution
"""
_TEST = rf"""
mkdir -p {OUT_DIR}/verifier; bash /tests/test.sh; cd {OUT_DIR}/verifier
if [ -s reward.json ]; then all=$(grep -oE ':\s*-?[0-9.]+' reward.json | tr -d :); else all=$(cat reward.txt); fi
cat {NOT_INSTALLED} 2>/dev/null
echo "Its reward is ${{all:-missing}}."
perl -e 'exit(!@ARGV || grep {{ $_ < 1 }} @ARGV)' -- $all || failure='<failure/>'
echo "<testsuite name='task'><testcase name='reward'>$failure</testcase></testsuite>" >{OUT_DIR}/{reports.REPORT}
"""
_SOLVE = "mkdir /tmp/solution && tar -xz -C /tmp/solution && exec bash /solution/solve.sh"
_FETCHES = re.compile(
    r"(?m)^[^#\n]*\b(apt(-get)? +(-\S+ +){0,20}(update|install)|pip3? +install|uvx|uv +(add|pip|sync|tool)"
    r"|npm +(i|install|ci)|npx|(curl|wget) .{0,300}https?://(?!localhost|127)|git +clone)\b.*"
)
_DENIED = re.compile(r"(?m)^.*(Read-only file system|Permission denied|Operation not permitted|are you root).*")


def make(trees: TreeStore, files: Files, settings: dict[str, Any], statement: str) -> BuiltTask:
    files = {path: _with_unix_lines(path, file) for path, file in files.items()}
    if lacking := list(_lacks(files, settings)):
        raise UnmetNeeds(*lacking)
    tools = _tools(files)
    files = _with_script(files, tools)
    try:
        harness, base = _built(trees, files, settings, tools)
        with Workbench(trees, base, harness).open_agent_sandbox() as box:
            given, variables = task_files.packed(task_files.under(files, "solution")), _variables(settings, "solution")
            seconds = _number(settings, "agent", "timeout_sec", 600, 3600)
            ran = box.sandbox.run(Command(["sh", "-c", _SOLVE], harness.variables | variables, given, seconds))
            patch = box.capture().stdout
        if not patch or ran.stopped:
            what = (
                f"was stopped at its {ran.stopped} limit"
                if ran.stopped
                else "changes nothing in its working folder, which is all that is graded"
            )
            raise UnmetNeeds(
                *explain(files, ran.log), f"Its solution {what}. {likely_cause(ran.log) if not ran.ok else ''}".strip()
            )
        fixed = trees.with_patch(base, patch)
    except (BuildFailed, PatchDoesNotApply) as error:
        raise UnmetNeeds(f"Its image does not build: {likely_cause(str(error))}") from error
    except Refusal as refusal:
        if refusal.code != Code.NO_DOCKER:
            raise
        raise UnmetNeeds(NEEDS_DOCKER, *_network_needs(files)) from refusal
    tests = {f"{TESTS}/{path}": file for path, file in task_files.under(files, "tests").items()}
    solved = tree_of(trees, tests, fixed)
    blueprint = Blueprint(
        base_tree=base,
        hidden=tuple(trees.changes(fixed, solved)),
        reference=tuple(trees.changes(base, fixed)),
        harness=harness,
        selection=("task",),
        fail_to_pass=(_DECIDING,),
    )
    return BuiltTask(statement, base, solved, sorted(tests), blueprint)


def foresee(files: Files, settings: dict[str, Any]) -> list[str]:
    """Returns what the task's files show that it needs. Nothing is built or run."""
    files = {path: _with_unix_lines(path, file) for path, file in files.items()}
    tools = _tools(files)
    said = [*_lacks(files, settings), *_network_needs(_with_script(files, tools))]
    if packages := list(dict.fromkeys(tools.packages)):
        said.append(
            f"It needs tools that tests/test.sh installs. They go in at build time: {one_line(format_list(packages))}."
        )
    return said


def scripts_as_run(files: Files) -> Files:
    """Returns the task's two scripts, as `explain` takes them."""
    files = {path: _with_unix_lines(path, file) for path, file in files.items()}
    return {path: file for path, file in _with_script(files, _tools(files)).items() if path in _SCRIPTS}


def explain(files: Files, log: str) -> list[str]:
    """Returns what a task may need, whose scripts are these and whose solution or tests failed with this log."""
    not_installed = re.findall(r"(?m)^It needs a network while tests/test\.sh runs .{,200}", log)
    found = [*map(one_line, not_installed[:5]), *_network_needs(files)]
    if not found and (denied := _DENIED.search(log)):
        found.append(f"It needs root, or to write outside its working folder: {one_line(denied[0])[:200]}")
    return found


def _network_needs(files: Files) -> Iterator[str]:
    for path in _SCRIPTS:
        script = files[path].content.decode(errors="replace") if path in files else ""
        if fetch := _FETCHES.search(script):
            yield harbor_installs.needs_network(path, script, fetch.start(), fetch[0])


def _tools(files: Files) -> Tools:
    return harbor_installs.read({path: file.content for path, file in task_files.under(files, "tests").items()})


def _with_script(files: Files, tools: Tools) -> Files:
    """Returns the files with a test.sh that uses the tools from build time."""
    if _TEST_SCRIPT not in files:
        return files
    return files | {_TEST_SCRIPT: File(tools.script.encode(errors="surrogateescape"), files[_TEST_SCRIPT].mode)}


def _lacks(files: Files, settings: dict[str, Any]) -> Iterator[str]:
    environment, verifier = dict_at(settings, "environment"), dict_at(settings, "verifier")
    wanted = [
        value for part in ("environment", "verifier", "solution") for value in dict_at(settings, part, "env").values()
    ]
    secrets = sorted({name for value in wanted for name in re.findall(r"\$\{(\w+)\}", str(value))})
    context = sum(len(file.content) for file in task_files.under(files, "environment").values())
    needs = {
        "It needs Docker Compose, for environment/docker-compose.yaml. A sandbox is one container.": any(
            re.fullmatch(r"environment/(docker-)?compose\.ya?ml", path) for path in files
        ),
        "It needs a GPU or a TPU.": environment.get("gpus") or environment.get("tpu"),
        "It needs Windows.": str(environment.get("os")).lower() == "windows",
        "It needs MCP servers beside the agent.": environment.get("mcp_servers"),
        "It needs a service that is kept running, for its health check.": environment.get("healthcheck"),
        "It needs several steps, each with its own tests. A task here has one.": settings.get("steps"),
        "It needs an image of its own for its tests.": "tests/Dockerfile" in files
        or dict_at(verifier, "environment").get("docker_image"),
        f"It needs secrets from the host: {', '.join(secrets)}.": secrets,
        f"It needs over {LARGE_LIMITS.memory_mb:,} MB of memory.": _number(
            settings, "environment", "memory_mb", 0, 10**9
        )
        > LARGE_LIMITS.memory_mb,
        f"It needs over {_MOST_CONTEXT_BYTES // 2**20} MiB of files in environment/.": context > _MOST_CONTEXT_BYTES,
        "It needs environment/Dockerfile, or a docker_image.": "environment/Dockerfile" not in files
        and not environment.get("docker_image"),
        "It needs tests/test.sh.": "tests/test.sh" not in files and not settings.get("steps"),
        "It needs solution/solve.sh, to be proved sound.": "solution/solve.sh" not in files
        and not settings.get("steps"),
    }
    yield from (need for need, applies in needs.items() if applies)
    if "environment/Dockerfile" in files or environment.get("docker_image"):
        try:
            dockerfiles.parse_dockerfile(_dockerfile(files, settings))
        except Refusal as refusal:
            yield f"It needs a plainer Dockerfile. {refusal.message}"


def _dockerfile(files: Files, settings: dict[str, Any], installs: Sequence[str] = ()) -> str:
    given, context = dict_at(settings, "environment"), task_files.under(files, "environment")
    own = (
        task_files.text(context["Dockerfile"].content, "Dockerfile")
        if "Dockerfile" in context
        else f"FROM {one_line(str(given['docker_image']))}"
    )
    start = [f"WORKDIR {one_line(str(given['workdir']))}"] if given.get("workdir") else []
    rearrange = f"RUN {json.dumps(['sh', '-ec', _REARRANGE])}"
    return "\n".join([own.rstrip(), *start, *installs, rearrange, "WORKDIR /tmp/none", ""])


def _environment(files: Files, settings: dict[str, Any], tools: Tools) -> Environment:
    """Builds the task's image, with as many of its tools as can be installed there. Raises BuildFailed."""
    environment = Environment(
        image=images.BASE_IMAGE.name,
        toolchains=(tools.python,) if tools.venvs else (),
        build_toolchains=(UV_TOOLCHAIN,) if tools.venvs else (),
        lock=bundles.pack_files({path: file.content for path, file in task_files.under(files, "environment").items()}),
        script=tools.venv_script(),
        dockerfile=_dockerfile(files, settings, tools.dockerfile_lines(may_fail=False)),
    )
    try:
        environments.ensure_image(environment)
    except BuildFailed:
        if not tools.image_steps:
            raise
        # It failed for good, and not by an outage. The tests may do without what is missing, as with curl for uv.
        lenient = _dockerfile(files, settings, tools.dockerfile_lines(may_fail=True))
        return environment.model_copy(update={"dockerfile": lenient})
    return environment


def _built(trees: TreeStore, files: Files, settings: dict[str, Any], tools: Tools) -> tuple[Harness, str]:
    environment = _environment(files, settings, tools)
    built = images.cache_entry(environments.ensure_image(environment), architecture())
    variables = {
        name: value
        for name, value in json.loads((built / "facts.json").read_text())["variables"].items()
        if name != "HOME"
    }
    for_tests = [f"{name}={value}" for name, value in _variables(settings, "verifier").items()]
    harness = Harness(
        recipe="harbor",
        recipe_revision=1,
        environment=environment,
        variables=variables | _variables(settings, "environment"),
        files={},
        set_up="true",
        set_up_inputs=(),
        agent_builds=False,
        test=("env", "--", *for_tests, "bash", "-c", _TEST),
        report="junit",
        canary=Canary(file="", content="", test=""),
        protected=(f"/{TESTS}/", "conftest.py", "pytest.ini", "sitecustomize*"),
        litter=("__pycache__/", ".pytest_cache/"),
        limits=Limits(
            memory_mb=max(Limits().memory_mb, _number(settings, "environment", "memory_mb", 0, LARGE_LIMITS.memory_mb))
        ),
        test_seconds=_number(settings, "verifier", "timeout_sec", 600, 36_000),
    )
    if (seed := built / "root/seed").is_symlink():
        raise UnmetNeeds("It needs a working folder that is not a link.")
    return harness, tree_of(
        trees, task_files.read(task_files.within_limits(task_files.on_disk(seed), "Its working folder"))
    )


def _variables(settings: dict[str, Any], part: str) -> dict[str, str]:
    """With the default of each that the host could have given."""
    given = dict_at(settings, part, "env").items()
    return {
        name: re.sub(r"\$\{\w+:-([^}\n]{0,1000})\}", r"\1", str(value))
        for name, value in given
        if re.fullmatch(r"\w+", name)
    }


def _number(settings: dict[str, Any], part: str, key: str, default: int, most: int) -> int:
    value = dict_at(settings, part).get(key)
    return round(min(value, most)) if isinstance(value, int | float) and value >= 1 else default


def _with_unix_lines(path: str, file: File) -> File:
    if not path.endswith(".sh") or not re.match(rb"(\xef\xbb\xbf)|[^\n]*\r\n", file.content):
        return file
    return File(file.content.removeprefix(b"\xef\xbb\xbf").replace(b"\r\n", b"\n"), file.mode)
