"""The node recipe: npm, pnpm or yarn for dependencies, and jest, vitest, mocha or node:test for tests."""

import json
import shlex
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from importlib.resources import files

from django.conf import settings
from pygments.lexers.javascript import TypeScriptLexer
from pygments.token import Punctuation

from sandboxes import environments, images
from sandboxes.environments import BuildFailed
from sandboxes.harness import Canary, Environment, Harness
from sandboxes.protocol import PATH, Limits
from sandboxes.recipes.files import table
from sandboxes.recipes.node import dependencies, interface, layout, scripts
from sandboxes.recipes.node.dependencies import Declared
from sandboxes.recipes.protocol import FileKind, Project

_ONE_FILE_SECONDS = 60
_UNPACK = """
export CI=1 NPM_CONFIG_AUDIT=false NPM_CONFIG_FUND=false NPM_CONFIG_UPDATE_NOTIFIER=false PATH=/opt/builder/bin:$PATH
fetch() { npm install --global --prefix /opt/builder --ignore-scripts "$1"; }
cd /opt/env
node /fullbench/modules.cjs unpack
"""
_RESOLVE = """
resolve="npm install --package-lock-only --ignore-scripts --omit-lockfile-registry-resolved"
resolve="$resolve --before $(cat /fullbench/date)"
$resolve || $resolve --legacy-peer-deps
cp package-lock.json /out
"""
_THROWS = '("NAME", () => { throw new Error("NAME"); })'
_CANARIES = {
    "jest": f"test{_THROWS};",
    "vitest": f'import {{ test }} from "vitest";\ntest{_THROWS};',
    "mocha": f"(globalThis.it || globalThis.test){_THROWS};",
    "node": f'import("node:test").then((runner) => runner.test{_THROWS});',
}


class Node:
    name = "node"
    most_files = 30
    most_lines = 1500
    suite_seconds: int = settings.SUITE_SECONDS
    toolchains: tuple[str, ...] = (f"nodejs={dependencies.USUAL_NODE}",)
    self_test = "echo Node $(/opt/nodejs/bin/node --version)"

    def suits(self, paths: Collection[str]) -> bool:
        return "package.json" in paths

    def classify(self, path: str) -> FileKind:
        return layout.classify(path)

    def parses(self, path: str, content: bytes) -> bool:
        """As far as its brackets show."""
        tokens = TypeScriptLexer().get_tokens_unprocessed(content.decode(errors="replace"))
        signs = Counter(value for _, kind, value in tokens if kind is Punctuation)
        return all(signs[opening] == signs[closing] for opening, closing in ("()", "[]", "{}"))

    def declared(self, project: Project) -> Declared:
        if not layout.manifest(project.after):
            raise BuildFailed("The repository has no readable package.json at its top.")
        _runner(project)
        return dependencies.declared(project.after, project.date.date())

    def resolve(self, project: Project) -> Environment:
        declared = self.declared(project)
        toolchains, read = (f"nodejs={declared.node}",), dict(declared.files)
        if not declared.is_locked:
            given = {**_bundle(read), "date": project.date.isoformat()}
            with environments.built_online(images.BASE.name, toolchains, given, _UNPACK + _RESOLVE) as box:
                read[dependencies.NPM_LOCK] = (box.read(dependencies.NPM_LOCK, 2**26) or b"").decode(errors="replace")
        script = f"{_UNPACK}{declared.install}\nnode /fullbench/modules.cjs seal\n"
        return Environment(
            image=images.BASE.name, toolchains=toolchains, build_toolchains=(), lock=_bundle(read), script=script
        )

    def harness(self, project: Project, environment: Environment) -> Harness:
        runner, build = _runner(project), scripts.build_script(project.after)
        settings = [word for name in self.runner_settings(project) for word in ("--config", name)]
        plan = runner.as_json() | {"arguments": [*runner.arguments, *settings], "fileSeconds": _ONE_FILE_SECONDS}
        upstream = {
            path: table(layout.manifest(project.after, path), "scripts")
            for path in dependencies.manifests(project.after)
        }
        set_up = "node /fullbench/modules.cjs link"
        if build:
            # Where the tree before the fix does not build, its tests fail, which is all that is asked of it.
            set_up += f"\nnode /fullbench/modules.cjs scripts\nnpm run {shlex.quote(build)} || true"
        return Harness(
            recipe=self.name,
            recipe_revision=1,
            environment=environment,
            variables={
                "PATH": f"/work/node_modules/.bin:/opt/nodejs/bin:/opt/builder/bin:{PATH}",
                "CI": "1",
                "NPM_CONFIG_UPDATE_NOTIFIER": "false",
            },
            files={
                **{name: _source(name) for name in ("modules.cjs", "runner.cjs", "mocha.cjs", "node.cjs")},
                "runner.json": json.dumps(plan | {"suite": layout.test_modules(project.after)}),
                "scripts.json": json.dumps(upstream),
            },
            set_up=set_up,
            set_up_inputs=("*",) if build else (),
            agent_builds=True,
            test=("node", "/fullbench/runner.cjs"),
            report="events",
            canary=Canary(file="NAME.LIKE", content=f"// @ts-nocheck\n{_CANARIES[runner.name]}\n", test="NAME"),
            protected=layout.protected(project.after, runner.arguments),
            litter=("node_modules", "/coverage/", "*.tsbuildinfo", ".nyc_output/"),
            limits=Limits(),
            test_seconds=600,
        )

    def runner_settings(self, project: Project) -> Mapping[str, bytes]:
        """The runner's table in package.json, as a file of its own."""
        runner = _runner(project)
        has_file = any(word.startswith(("--config", "-c")) for word in runner.arguments) or any(
            path.startswith(("jest.config.", ".mocharc")) for path in project.after
        )
        if has_file or runner.name not in ("jest", "mocha"):
            return {}
        return {".fullbench.json": json.dumps(table(layout.manifest(project.after), runner.name)).encode()}

    def tests_for(self, project: Project, paths: Sequence[str]) -> list[str]:
        return layout.tests_for(project.after, paths)

    def interface(self, project: Project, code: Sequence[str], tests: Sequence[str]) -> list[str]:
        return interface.notes(project, code, tests)


def _runner(project: Project) -> scripts.Runner:
    if runner := scripts.runner(project.after):
        return runner
    raise BuildFailed("The project's tests are run by none of jest, vitest, mocha and node:test.")


def _bundle(read: Mapping[str, str]) -> dict[str, str]:
    return {"files.json": json.dumps(read, sort_keys=True), "modules.cjs": _source("modules.cjs")}


def _source(name: str) -> str:
    return files(__package__).joinpath(name).read_text(encoding="utf-8")
