"""Writes the first files of a checkout's .fullbench folder, from the templates in templates/evaluations/."""

import json
import textwrap
from collections import Counter
from collections.abc import Collection, Sequence
from pathlib import Path, PurePosixPath

from django.template.loader import render_to_string

from benchmarks.cli import checkouts
from benchmarks.creation import create
from benchmarks.lifecycle import file_schemas
from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.host import git, processes
from fullbench.workspaces.models import Member
from mining import dates, proposals, repository_urls
from mining.git import mirrors
from sandboxes import recipes

# Each language has an example in templates/evaluations/commands/. Those with a recipe have the recipe's name.
_LANGUAGE_BY_SUFFIX = {
    ".py": "python",
    **dict.fromkeys((".js", ".cjs", ".mjs", ".jsx", ".ts", ".tsx"), "node"),
    ".go": "go",
    ".rs": "rust",
    **dict.fromkeys((".java", ".kt"), "java"),
    ".rb": "ruby",
    ".php": "php",
    **dict.fromkeys((".c", ".cc", ".cpp"), "c"),
    **dict.fromkeys((".clj", ".cs", ".dart", ".ex", ".hs", ".lua", ".ml", ".pm", ".scala", ".swift", ".zig"), "other"),
}
# The key under `index` for each language's package registry.
_REGISTRIES = {"python": "pypi", "node": "npm", "go": "go", "rust": "cargo", "java": "maven"}


def propose_for_checkout(root: Path) -> str:
    """Returns the settings that the CI files in a checkout's last commit suggest, as YAML, or an empty string."""
    with mirrors.open_latest_files(str(root)) as files:
        return proposals.propose_settings(files)


def initialize_checkout(member: Member, root: Path, proposal: str = "") -> list[Path]:
    """Writes the starter files of a checkout's .fullbench folder, unless it already has a settings file.

    The starter files are the settings and, if the folder has no evaluation, a first evaluation. Returns the paths of
    the starter files that it wrote. It always rewrites the JSON Schemas, and replaces no other file. The settings
    hold `proposal` as a comment.
    """
    folder = root / checkouts.FOLDER
    written = []
    if not checkouts.find_settings_file(root):
        written.append(_write_settings(member, root, proposal))
        if not any(path.suffix in checkouts.YAML_SUFFIXES and path not in written for path in folder.iterdir()):
            written.append(write_evaluation(folder, "first"))
    (folder / "schemas").mkdir(exist_ok=True)
    for kind in file_schemas.KINDS:
        schema = json.dumps(file_schemas.json_schema(kind), indent=2)
        (folder / "schemas" / f"{kind}.json").write_text(f"{schema}\n", encoding="utf-8")
    return written


def write_evaluation(folder: Path, name: str, setups: Sequence[tuple[str, str]] = ()) -> Path:
    """Writes a new evaluation's YAML file in `folder`, and returns its path. Refuses if the file exists.

    The file has a block for each (client, model) pair in `setups`, or two scripted models if `setups` is empty.
    """
    for suffix in checkouts.YAML_SUFFIXES:
        existing = folder / f"{name}{suffix}"
        if existing.exists():
            message = f"{checkouts.display_path(existing)} exists already."
            raise Refusal(Code.ALREADY_EXISTS, message, "Edit it, or choose another name.")
    # A JSON string is a safely quoted YAML value.
    blocks = [(tool, json.dumps(model) if model else "") for tool, model in setups]
    path = folder / f"{name}.yaml"
    path.write_text(render_to_string("evaluations/evaluation.yaml", {"blocks": blocks}), encoding="utf-8")
    return path


def has_recipe(root: Path) -> bool:
    """Tells whether some recipe suits a checkout's files."""
    return bool(_detect_recipe(mirrors.list_files(str(root))))


def _write_settings(member: Member, root: Path, proposal: str) -> Path:
    existing = checkouts.find_private_benchmark(member, "", str(root))
    paths = mirrors.list_files(str(root))
    recipe = _detect_recipe(paths)
    language = recipe if recipe in _REGISTRIES else _main_language(paths)
    context = {
        "recipe": recipe,
        "registry": _REGISTRIES.get(language),
        "commands": _comment_out(render_to_string(f"evaluations/commands/{language}.yaml")),
        "proposal": _comment_out(proposal),
        "remote": _origin_url(root),
        "name": existing.name if existing else create.default_name(member, str(root)),
        "since": dates.default_window_start().isoformat(),
    }
    path = root / checkouts.FOLDER / "benchmark.yaml"
    path.parent.mkdir(exist_ok=True)
    path.write_text(render_to_string("evaluations/benchmark.yaml", context), encoding="utf-8")
    return path


def _comment_out(text: str) -> str:
    return textwrap.indent(text, "# ")


def _main_language(paths: Collection[str]) -> str:
    """Returns the language that most of a checkout's source files are in, or "other" if it has no example."""
    languages = Counter(_LANGUAGE_BY_SUFFIX.get(PurePosixPath(path).suffix) for path in paths)
    return next((language for language, _ in languages.most_common() if language), "other")


def _detect_recipe(paths: Collection[str]) -> str:
    """Returns the name of the recipe that suits a checkout's files, or an empty string if none does."""
    try:
        return recipes.detect_recipe(paths).name
    except Refusal:
        return ""


def _origin_url(root: Path) -> str:
    """Returns the URL of a checkout's origin without any login, or an empty string if it has no usable one."""
    argv = ["git", "-c", "safe.directory=*", "-C", str(root), "config", "remote.origin.url"]
    try:
        url = processes.run(argv, env=git.environment()).decode(errors="replace")
        return repository_urls.canonical_remote_url(url)
    except (Refusal, processes.ProcessFailed):
        return ""
