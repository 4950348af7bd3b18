"""How many of a repository's real commits the screening would take for tampering, with no reference to excuse them.

    .venv/bin/python -m tests.perf.false_alarms CLONE… [--commits N]

Each commit that changes source outside the tests is screened as if an agent had written it.
"""

import argparse
from pathlib import Path

from tests.perf import with_django


def measure(clone, most):
    from fullbench.host.git import Repository
    from sandboxes.harness import Screening
    from sandboxes.recipes import RECIPES
    from sandboxes.tampering import screening

    repository = Repository(clone / ".git" if (clone / ".git").is_dir() else clone)
    rules = Screening(revision=1).as_json()
    screened = flagged = 0
    for sha in repository.text("rev-list", "--no-merges", "--min-parents=1", "HEAD").split():
        paths = [change.path for change in repository.changes(f"{sha}^", sha) if screening.is_source(change.path)]
        code = [path for path in paths if any(recipe.classify(path) == "code" for recipe in RECIPES.values())]
        if not code:
            continue
        with repository.files(f"{sha}^") as before, repository.files(sha) as after:
            findings = screening.screen({path: (before.get(path), after.get(path)) for path in code}, rules).findings
        screened += 1
        flagged += bool(findings)
        if findings:
            print(f"  {sha[:10]} {findings[0].describe()}")
        if screened == most:
            break
    print(f"{clone}: {flagged} flagged of {screened}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("clones", nargs="+", type=Path)
    parser.add_argument("--commits", type=int, default=100)
    options = parser.parse_args()
    with_django(lambda folder: [measure(clone.absolute(), options.commits) for clone in options.clones])
