"""What the importer does when a task cannot be built."""

from benchmarks.exchange.imports import importer
from benchmarks.exchange.imports.datasets import Dataset
from benchmarks.exchange.imports.external_tasks import ExternalTask, UnmetNeeds
from fullbench.errors import Fault


def test_a_fault_of_ours_is_tried_three_times_and_does_not_stop_the_next_task(people):
    builds = []

    def failing_task(name, error):
        def build(trees):
            builds.append(name)
            raise error

        return ExternalTask(name, "sha256:0", build)

    tasks = [failing_task("unlucky", Fault("The index answered 502.")), failing_task("gpu", UnmetNeeds("A GPU."))]
    dataset = Dataset("theirs", tasks)
    benchmark = importer.get_or_create_benchmark(people.owner, dataset)
    unlucky, gpu = importer.import_tasks(people.owner, benchmark, dataset, lambda done, total: None)
    assert builds == ["unlucky", "unlucky", "unlucky", "gpu"]
    assert unlucky.error == "The index answered 502."
    assert gpu.needs == ("A GPU.",)
    assert gpu.error == ""
