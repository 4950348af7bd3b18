"""Answers the clients that read their actions out of the model's text, or that must be told when the work is done."""

import re

from sandboxes.providers.payloads import nested_objects
from sandboxes.providers.protocol import Json

# mini-swe-agent asks for this command, and takes no other end.
_SUBMIT_COMMAND = "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT"
_EDITS_HEADING = "These edits make the change."
_FILES_ADDED = "I added these files to the chat"
_COMMAND_HEADING = "This command comes next."


def closing_command(request: Json) -> str | None:
    """Returns the command with which a client must be told that the work is done, if it needs one."""
    return _SUBMIT_COMMAND if _SUBMIT_COMMAND in str(request) else None


def reply_in_text(request: Json, commands: list[str], patch: bytes, final_message: str) -> str | None:
    """Returns the next message for a client that offers no tools, or None unless its prompt asks for a form we know.

    Aider asks for the edits of `patch` as SEARCH/REPLACE blocks. Others ask for each command in a bash block.
    """
    if request.get("tools") or not commands:
        return None
    conversation = str(request)
    if "SEARCH/REPLACE" in conversation:
        # Aider applies no edit to a file that it has not shown yet. It shows the file, and asks again.
        has_edited = conversation.rfind(_EDITS_HEADING) > conversation.rfind(_FILES_ADDED)
        return final_message if has_edited else f"{_EDITS_HEADING}\n\n{_edit_blocks(patch)}"
    if "```bash" not in conversation:
        return None
    own_messages = [each for each in nested_objects(request) if each.get("role") in ("assistant", "model")]
    turn = sum(_COMMAND_HEADING in str(message) for message in own_messages)
    command = commands[turn] if turn < len(commands) else closing_command(request)
    return f"{_COMMAND_HEADING}\n\n```bash\n{command}\n```" if command else final_message


def _edit_blocks(patch: bytes) -> str:
    blocks = []
    for file_diff in re.split(r"(?m)^diff --git ", patch.decode(errors="replace")):
        header, *hunks = re.split(r"(?m)^@@ .*\n", file_diff)
        if path := re.search(r"(?m)^\+\+\+ b/(.+?)\t?$", header):
            for hunk in hunks:
                lines = hunk.split("\n")
                old, new = ("".join(f"{line[1:]}\n" for line in lines if line[:1] in (" ", sign)) for sign in "-+")
                blocks.append(f"{path[1]}\n```\n<<<<<<< SEARCH\n{old}=======\n{new}>>>>>>> REPLACE\n```\n")
    return "\n".join(blocks)
