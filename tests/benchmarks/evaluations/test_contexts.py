"""Reading a context from a commit, a folder or the evaluation's own text."""

import json

import pytest

from benchmarks.evaluations import comparisons
from benchmarks.evaluations.config import evaluation_file, mcp_servers
from benchmarks.evaluations.config.matrix import Matrix
from fullbench.util.yaml_files import Document
from fullbench.workspaces.local import local_member
from tests.benchmarks.evaluations.helpers import refusal_of
from tests.support.repos import Repo

BLOCK = "blocks:\n  - tool: claude-code\n    model: scripted-owl\n    context:\n"
SKILL = "---\nname: tidy\ndescription: Tidies\n---\nTidy up.\n"


@pytest.fixture
def repo(tmp_path):
    repo = Repo(tmp_path / "repo")
    repo.commit("Start", {"CLAUDE.md": "Old words", "src/CLAUDE.md": "Nested", "GEMINI.md": "Not its own", "a.py": ""})
    return repo


@pytest.fixture
def read(db, repo):
    """A function that returns each setup's context by the setup's name, given the lines under `context`."""

    def read(*lines, workspace=None):
        document = Document(BLOCK + "".join(f"      {line}\n" for line in lines), "e.yaml")
        workspace = workspace or local_member().workspace
        matrix = Matrix(document, evaluation_file.parse_evaluation(document), workspace, None, (), repo.path)
        return {setup.name.partition(" ")[2]: setup.steps[0].context for setup in matrix.setups()}

    return read


def texts(context):
    return {path: file.text for path, file in context.files.items()}


def test_a_context_is_what_the_client_reads_at_a_commit_or_now(read, repo):
    (repo.path / "CLAUDE.md").write_text("New words, and @docs/style.md")
    for path, text in {
        "docs/style.md": "Imported",
        ".agents/skills/tidy/SKILL.md": SKILL,
        ".claude/settings.json": "{}",
    }.items():
        (repo.path / path).parent.mkdir(parents=True, exist_ok=True)
        (repo.path / path).write_text(text)
    (repo.path / ".claude/skills").symlink_to("../.agents/skills")
    found = read("none:", "released: {ref: main}", "mine: {folder: .}")
    assert texts(found["(none)"]) == {}
    assert texts(found["(released)"]) == {"CLAUDE.md": "Old words", "src/CLAUDE.md": "Nested"}
    assert set(found["(mine)"].files) == {"CLAUDE.md", "src/CLAUDE.md", "docs/style.md", ".claude/skills/tidy/SKILL.md"}


def test_files_names_others_and_text_adds_more(read):
    [context] = read("ours: {folder: ., files: GEMINI.md, text: {./notes/CLAUDE.md: Written}}").values()
    assert texts(context) == {"GEMINI.md": "Not its own", "notes/CLAUDE.md": "Written"}


def test_a_link_out_of_the_folder_is_not_followed(read, repo, tmp_path):
    (tmp_path / "secret").write_text("A secret")
    (repo.path / "CLAUDE.local.md").symlink_to(tmp_path / "secret")
    [context] = read("mine: {folder: .}").values()
    assert "CLAUDE.local.md" not in context.files


def test_contexts_with_the_same_files_are_one_setup(read):
    assert list(read("released: {ref: main}", "mine: {folder: .}")) == ["(released)"]


def test_only_the_local_workspace_reads_a_folder(read, people):
    assert refusal_of(lambda: read("mine: {folder: /etc}", workspace=people.owner.workspace)).code == "no_checkout"


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("a: {ref: nowhere}", "line 5: `a`: The checkout has no nowhere."),
        ("a: {folder: missing}", "There is no folder"),
        ("a: {folder: ., files: AGENT.md}", "No file matches 'AGENT.md'."),
        ("a: {fodler: .}", "Did you mean `folder`?"),
        ("a: {text: {../x.md: Words}}", "is not a file's path inside the project"),
        ("a: {text: {.mcp.json: '{\"mcpServers\": '}}", "The MCP servers in .mcp.json cannot be read"),
        (
            """a: {text: {.mcp.json: '{"mcpServers": {"x": {"url": "https://x.example/mcp"}}}'}}""",
            "Add that to `hosts`.",
        ),
    ],
)
def test_a_mistake_is_named(read, line, words):
    assert words in refusal_of(read, line).message


@pytest.mark.parametrize(
    ("path", "text"),
    [
        (
            ".mcp.json",
            json.dumps({"mcpServers": {"x": {"command": "uvx", "args": ["tool==1.2", "-v"], "env": {"A": 1}}}}),
        ),
        (".codex/config.toml", '[mcp_servers.x]\ncommand = "uvx"\nargs = ["tool@1.2", "-v"]\nenv = {A = "1"}\n'),
        (
            "opencode.json",
            json.dumps(
                {
                    "mcp": {
                        "x": {"command": ["uvx", "--from", "tool==1.2", "tool", "-v"], "environment": {"A": "1"}},
                        "off": {"command": ["x"], "enabled": False},
                    }
                }
            ),
        ),
    ],
)
def test_each_client_s_settings_give_the_same_server(path, text):
    [(name, server)] = mcp_servers.parse_servers(path, text.encode()).items()
    assert (name, server.command, server.env, server.package.pypi) == ("x", ("tool", "-v"), {"A": "1"}, ("tool==1.2",))


def test_a_comparison_is_made_for_each_setup_and_knows_whether_its_own_files_changed(db, repo):
    (repo.path / "GEMINI.md").write_text("Changed")
    text = "blocks: [{tool: claude-code, model: a, effort: [low, high]}, {tool: gemini-cli, model: b}, {tool: nothing}]"
    file = evaluation_file.parse_evaluation(Document(text, "e.yaml"))
    listed = comparisons.list_comparisons(local_member(), file, "HEAD", repo.path)
    assert [each.differences for each in listed] == [(), (), ("GEMINI.md",)]
    base, change = evaluation_file.parse_evaluation(Document(listed[1].text, "e.yaml")).blocks
    assert (base.effort, base.context["base"].ref, change.context["change"].folder) == (("high",), "HEAD", ".")


def test_a_context_that_its_client_would_never_read_is_refused(read):
    message = refusal_of(read, "wrong: {text: {GEMINI.md: Be brief.}}").message
    assert "claude-code does not read GEMINI.md. It reads CLAUDE.md" in message


def test_a_server_whose_script_is_missing_is_refused(read, repo):
    server = {"command": "python", "args": ["tools/serv.py"]}
    (repo.path / ".mcp.json").write_text(json.dumps({"mcpServers": {"notes": server}}))
    message = refusal_of(read, "now: {folder: .}").message
    assert "The MCP server notes runs tools/serv.py, and there is no such file." in message
