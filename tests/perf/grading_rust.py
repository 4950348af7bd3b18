"""Grading a patch to a Rust crate, against a bare `cargo test` of the same tree with its dependencies compiled.

    .venv/bin/python -m tests.perf.grading_rust

The bare run is in one lasting sandbox with the same environment. It compiles the crate and its tests afresh, as grading
does, and leaves out the doctests. The two take turns. The goal is a ratio of at most 1.3.
"""

import time
from statistics import median

from tests.perf import with_django

ROUNDS = 5
MODULES = 30
TESTS_IN_EACH = 20


def project_files():
    """Returns a crate with a few thousand lines of generic code, inline tests and an integration test."""
    from tests.support import rust

    files = dict(rust.BASE)
    for number in range(MODULES):
        code = tests = ""
        for index in range(TESTS_IN_EACH):
            code += f"""pub fn count{index}(text: &str) -> usize {{
                let mut words: Vec<_> = text.split(' ').map(|word| (word.len() + {index}, word.to_owned())).collect();
                words.retain(|(length, _)| *length > {index});
                words.iter().map(|(length, word)| format!("{{length}} {{word}}")).collect::<Vec<_>>().len()
            }}\n"""
            tests += rust.function(f"counts{index}", f'assert_eq!(count{index}("a b"), 2);')
        files[f"src/part{number}.rs"] = code + rust.module(tests)
    declarations = "".join(f"pub mod part{number};\n" for number in range(MODULES))
    files["src/lib.rs"] = declarations + files["src/lib.rs"]
    files["tests/outside.rs"] = rust.function("negates", "assert_eq!(calc::negate(2), -2);")
    return files, {"src/lib.rs": declarations + rust.FIX["src/lib.rs"]}


def measure(folder):
    from django.conf import settings

    from benchmarks.tasks import git_objects
    from benchmarks.tasks.grading import grader
    from sandboxes.protocol import Command
    from tests.benchmarks.tasks.validation.test_rust_tasks import stored_blueprint
    from tests.support.cli import Cli
    from tests.support.repos import Repo

    base, fix = project_files()
    repo = Repo(folder / "mirrors/acme/calc")
    repo.commit("Start", base)
    repo.commit("Make addition give the sum of both", fix)
    cli = Cli(folder / "data", folder / "mirrors")
    cli.json("mine", repo.path, "--name", "calc", "--since", "2026-01-01")
    cli.json("validate", "calc")
    settings.STORAGES["default"]["OPTIONS"]["location"] = cli.data / "files"
    blueprint, packs = stored_blueprint(cli)

    variables = blueprint.harness.variables | {"CARGO_INCREMENTAL": "0"}
    run = Command(["sh", "-ec", "cat >src/lib.rs; cargo test --tests"], variables, fix["src/lib.rs"].encode())
    bare = []
    ours = []
    with git_objects.open_workbench(blueprint, packs, "") as bench, bench.open_agent_sandbox() as agent:
        patch = grader.reference_patch(bench, blueprint)
        for _ in range(ROUNDS + 1):
            result = agent.sandbox.run(run)
            assert result.ok, result.log
            bare.append(result.seconds)
            started = time.monotonic()
            assert grader.grade(bench, blueprint, patch).outcome == "passed"
            ours.append(time.monotonic() - started)
            print(f"bare {bare[-1]:.1f} s, grading {ours[-1]:.1f} s", flush=True)
    bare = median(bare[1:])
    ours = median(ours[1:])
    print(f"Medians, without the first round: bare {bare:.1f} s, grading {ours:.1f} s, ratio {ours / bare:.2f}")


if __name__ == "__main__":
    with_django(measure)
