"""`fullbench skill` writes the agent skill."""

import pytest


@pytest.mark.integration
def test_the_skill_is_written_where_claude_code_looks_and_replaces_no_edits(fresh):
    path = fresh.data.parent / ".claude/skills/fullbench/SKILL.md"
    assert fresh.json("skill")["path"] == str(path)
    assert path.read_text().startswith("---\nname: fullbench\ndescription: ")
    path.write_text("Mine")
    assert fresh.refusal("skill")["code"] == "file_exists"
    assert path.read_text() == "Mine"
