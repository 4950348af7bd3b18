from sandboxes.harness import Canary, Environment, Harness
from sandboxes.protocol import Limits
from sandboxes.workbench import Workbench


def plain_bench(trees, commit, **changes):
    """A workbench with no toolchain and no dependencies."""
    fields = {
        "recipe": "plain",
        "recipe_revision": 1,
        "environment": Environment(image="base", toolchains=(), build_toolchains=(), lock={}, script="true"),
        "variables": {},
        "files": {},
        "set_up": "true",
        "set_up_inputs": (),
        "agent_builds": False,
        "test": ("true",),
        "report": "events",
        "canary": Canary(file="NAME", content="", test="NAME"),
        "protected": (),
        "litter": ("*.pyc",),
        "limits": Limits(),
        "test_seconds": 60,
    }
    return Workbench(trees, trees.text("rev-parse", f"{commit}^{{tree}}"), Harness(**fields | changes))
