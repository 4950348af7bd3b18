"""Makes arguments that any agent tool accepts, so that a test can call them all."""

from benchmarks.suites.models import Suite

_VALUES_BY_TYPE = {"integer": 10**9, "boolean": True, "string": "some-text"}


def required_arguments(tool, world):
    """Returns a well-formed value for each required argument of the tool, naming `world`'s rows where it can."""
    values_by_name = {
        "benchmark_id": world.benchmark.pk,
        "suite_id": _suite_of(world).pk,
        "members": ["acme/missing"],
        "attempt_id": world.run.attempts().first().pk,
        "sha": world.task.commit.sha,
        "entrants": ["nothing"],
        "provider": "openai",
        "work": "validate",
        "kind": "mining",
        "repository": "acme/missing",
        "confirmed_estimate": "none",
        "scopes": ["read"],
        "role": "member",
    }
    properties = tool.input_schema["properties"]
    return {
        name: values_by_name.get(name) or _VALUES_BY_TYPE[properties[name]["type"]]
        for name in tool.input_schema.get("required", ())
    }


def _suite_of(world):
    suite, _ = Suite.objects.get_or_create(workspace=world.benchmark.workspace, name="all", is_private=False)
    suite.memberships.get_or_create(benchmark=world.benchmark, key=world.benchmark.name)
    return suite
