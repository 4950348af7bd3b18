from django.apps import AppConfig


class BenchmarksConfig(AppConfig):
    name = "benchmarks"

    def ready(self) -> None:
        from benchmarks import steps
        from fullbench import registry

        registry.steps += [steps.mine, steps.specs, steps.validate, steps.freeze, steps.run]
