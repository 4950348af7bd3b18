"""Builds a Harbor task as a Fullbench task.

Its image's working folder becomes the base tree, what its solution changes there becomes the reference patch, and its
reward becomes the one deciding test.
"""

import json
from collections.abc import Sequence

from benchmarks.exchange import task_files
from benchmarks.exchange.imports.external_tasks import NEEDS_DOCKER, BuiltTask, UnmetNeeds, write_tree
from benchmarks.exchange.imports.harbor import installs, needs, task_settings
from benchmarks.exchange.imports.harbor.installs import FAILED_INSTALLS_FILE, MovedInstalls
from benchmarks.exchange.imports.harbor.task_settings import Settings
from benchmarks.exchange.layout import HARBOR_TESTS_DIR
from benchmarks.exchange.task_files import Files
from benchmarks.tasks.definitions import Blueprint
from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.util.text import likely_cause
from sandboxes import images
from sandboxes.backends import architecture
from sandboxes.builds import bundles, environments
from sandboxes.builds.errors import BuildFailed
from sandboxes.harness import Canary, Environment, Harness, ReportFormat
from sandboxes.protocol import LARGE_LIMITS, OUT_DIR, Command, Limits
from sandboxes.recipes.python.dependencies import UV_TOOLCHAIN
from sandboxes.workbench import reports
from sandboxes.workbench.base import Workbench
from sandboxes.workbench.git_trees import PatchDoesNotApply, TreeStore

_DECIDING_TEST = "task::reward"
# The Dockerfile's last step, which moves the working folder to /seed. A sandbox can write only its work tree and a few
# other folders, so Harbor's own folders become links to those.
_REARRANGE_SCRIPT = f"""
here=$PWD; [ "$here" != / ] || here=/app; mkdir -p "$here"; cd /; mv "$here" /seed
[ "$here" = /work ] || ln -s /work "$here"
find /seed -name .git -prune -exec rm -rf {{}} +
find /seed -mindepth 1 -type d -empty -exec sh -c 'touch "$0/.keep"' {{}} ';'
rm -rf /tests /logs /solution; ln -s /work/{HARBOR_TESTS_DIR} /tests; \
ln -s {OUT_DIR} /logs; ln -s /tmp/solution /solution
"""
# Runs the task's tests, and writes a JUnit report of one test, which passes if every reward is at least 1.
_TEST_SCRIPT = rf"""
mkdir -p {OUT_DIR}/verifier; bash /tests/test.sh; cd {OUT_DIR}/verifier
if [ -s reward.json ]; then all=$(grep -oE ':\s*-?[0-9.]+' reward.json | tr -d :); else all=$(cat reward.txt); fi
cat {FAILED_INSTALLS_FILE} 2>/dev/null
echo "Its reward is ${{all:-missing}}."
perl -e 'exit(!@ARGV || grep {{ $_ < 1 }} @ARGV)' -- $all || failure='<failure/>'
echo "<testsuite name='task'><testcase name='reward'>$failure</testcase></testsuite>" >{OUT_DIR}/{reports.REPORT}
"""
_SOLVE_SCRIPT = "mkdir /tmp/solution && tar -xz -C /tmp/solution && exec bash /solution/solve.sh"


def build_task(trees: TreeStore, files: Files, settings: Settings, statement: str) -> BuiltTask:
    """Builds a Harbor task's image, runs its solution in a sandbox to get the reference patch, and returns the task.

    Raises UnmetNeeds if Fullbench cannot build or run the task.
    """
    files, moved = installs.move_to_build_time(files)
    if blocking := list(needs.blocking_needs(files, settings)):
        raise UnmetNeeds(*blocking)
    try:
        harness, base = _build_harness_and_tree(trees, files, settings, moved)
        fixed = trees.with_patch(base, _run_solution(Workbench(trees, base, harness), files, settings))
    except (BuildFailed, PatchDoesNotApply) as error:
        raise UnmetNeeds(f"Its image does not build: {likely_cause(str(error))}") from error
    except Refusal as refusal:
        if refusal.code != Code.NO_DOCKER:
            raise
        raise UnmetNeeds(NEEDS_DOCKER, *needs.network_needs(files)) from refusal
    tests = {f"{HARBOR_TESTS_DIR}/{path}": file for path, file in task_files.subfolder(files, "tests").items()}
    solved = write_tree(trees, tests, fixed)
    blueprint = Blueprint(
        base_tree=base,
        hidden=tuple(trees.changes(fixed, solved)),
        reference=tuple(trees.changes(base, fixed)),
        harness=harness,
        selection=("task",),
        fail_to_pass=(_DECIDING_TEST,),
    )
    return BuiltTask(statement, base, solved, sorted(tests), blueprint)


def _run_solution(bench: Workbench, files: Files, settings: Settings) -> bytes:
    """Runs a Harbor task's solve.sh in an agent's sandbox, and returns the patch that the script leaves.

    Raises UnmetNeeds if the script changes nothing, or is stopped at a sandbox limit.
    """
    command = Command(
        ["sh", "-c", _SOLVE_SCRIPT],
        bench.harness.variables | task_settings.variables(settings, "solution"),
        stdin=task_files.pack(task_files.subfolder(files, "solution")),
        seconds=task_settings.number(settings, "agent", "timeout_sec", default=600, maximum=3600),
    )
    with bench.open_agent_sandbox() as agent_sandbox:
        result = agent_sandbox.sandbox.run(command)
        patch = agent_sandbox.capture().stdout
    if result.stopped:
        problem = f"Its solution was stopped at its {result.stopped} limit."
    elif not patch:
        problem = "Its solution changes nothing in its working folder, which is all that is graded."
    else:
        return patch
    if not result.ok:
        problem += f" {likely_cause(result.log)}"
    raise UnmetNeeds(*needs.explain_failure(files, result.log), problem)


def _build_harness_and_tree(
    trees: TreeStore, files: Files, settings: Settings, moved: MovedInstalls
) -> tuple[Harness, str]:
    """Builds the task's image, and returns its harness and the tree of the image's working folder."""
    environment = _build_environment(files, settings, moved)
    image_entry = images.cache_entry(environments.ensure_image(environment), architecture())
    image_variables = json.loads((image_entry / "facts.json").read_text())["variables"]
    image_variables.pop("HOME", None)
    harness = _harness(environment, image_variables, settings)
    working_folder = image_entry / "root/seed"
    if working_folder.is_symlink():
        raise UnmetNeeds("It needs a working folder that is not a link.")
    listing = task_files.within_limits(task_files.list_on_disk(working_folder), "Its working folder")
    return harness, write_tree(trees, task_files.read_files(listing))


def _harness(environment: Environment, image_variables: dict[str, str], settings: Settings) -> Harness:
    test_variables = [f"{name}={value}" for name, value in task_settings.variables(settings, "verifier").items()]
    memory_mb = task_settings.number(settings, "environment", "memory_mb", default=0, maximum=LARGE_LIMITS.memory_mb)
    return Harness(
        recipe="harbor",
        recipe_revision=1,
        environment=environment,
        variables=image_variables | task_settings.variables(settings, "environment"),
        files={},
        set_up="true",
        set_up_inputs=(),
        agent_builds=False,
        test=("env", "--", *test_variables, "bash", "-c", _TEST_SCRIPT),
        report=ReportFormat.JUNIT,
        canary=Canary(file="", content="", test=""),
        protected=(f"/{HARBOR_TESTS_DIR}/", "conftest.py", "pytest.ini", "sitecustomize*"),
        litter=("__pycache__/", ".pytest_cache/"),
        limits=Limits(memory_mb=max(Limits().memory_mb, memory_mb)),
        test_seconds=task_settings.number(settings, "verifier", "timeout_sec", default=600, maximum=36_000),
    )


def _build_environment(files: Files, settings: Settings, moved: MovedInstalls) -> Environment:
    """Builds a Harbor task's image, with the tools that its test script would install, and returns its Environment.

    If the image does not build with those installs, it returns an environment, not yet built, in which each install is
    allowed to fail. Raises BuildFailed if the image does not build and has no such installs.
    """
    context = {path: file.content for path, file in task_files.subfolder(files, "environment").items()}
    environment = Environment(
        image=images.BASE_IMAGE.name,
        toolchains=(moved.python,) if moved.venvs else (),
        build_toolchains=(UV_TOOLCHAIN,) if moved.venvs else (),
        lock=bundles.pack_files(context),
        script=moved.venv_script(),
        dockerfile=_full_dockerfile(files, settings, moved.dockerfile_lines(may_fail=False)),
    )
    try:
        environments.ensure_image(environment)
    except BuildFailed:
        if not moved.image_steps:
            raise
        # The failure is not an outage. The tests may do without what is missing, as with a curl that only fetched uv.
        lenient = _full_dockerfile(files, settings, moved.dockerfile_lines(may_fail=True))
        return environment.model_copy(update={"dockerfile": lenient})
    return environment


def _full_dockerfile(files: Files, settings: Settings, install_lines: Sequence[str]) -> str:
    rearrange = f"RUN {json.dumps(['sh', '-ec', _REARRANGE_SCRIPT])}"
    return "\n".join([task_settings.dockerfile(files, settings), *install_lines, rearrange, "WORKDIR /tmp/none", ""])
