"""The action that saves an evaluation. To run one, give its plan to `benchmarks.runs.launch.launcher.start_plan`."""

from benchmarks.creation import private_benchmarks
from benchmarks.evaluations import planner
from benchmarks.evaluations.config import evaluation_file
from benchmarks.evaluations.config.matrix import Matrix
from benchmarks.evaluations.models import Evaluation
from benchmarks.models import Benchmark
from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.util.yaml_files import Document
from fullbench.workspaces.models import Member, Role


def save_evaluation(member: Member, benchmark: Benchmark, name: str, text: str) -> Evaluation:
    """Validates an evaluation's YAML text and saves it, replacing any evaluation of that name."""
    member.require(Role.OWNER, benchmark.workspace_id)
    private_benchmarks.require_evaluations(benchmark)
    name = evaluation_file.clean_name(name)
    document = Document(text, f"{name}.yaml")
    file = evaluation_file.parse_evaluation(document)
    tasks = planner.tasks_named_in(file, document, benchmark)
    # Expanding the matrix finds the mistakes that parsing cannot.
    Matrix(document, file, member.workspace, benchmark.source, tasks).setups()
    return Evaluation.objects.store(benchmark, name, text)


def get_evaluation(benchmark: Benchmark, name: str) -> Evaluation:
    if evaluation := benchmark.evaluations.filter(name=evaluation_file.clean_name(name)).first():
        return evaluation
    raise Refusal(Code.NOT_FOUND, f"{benchmark} has no evaluation named {name[:60]!r}.")
