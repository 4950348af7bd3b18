"""Made-up models for demonstrations and tests. They are handed the reference patch, and apply it on some attempts."""

import base64
import gzip
import hashlib
from typing import NamedTuple

from sandboxes.providers.pricing import Prices
from sandboxes.workbench.patches import APPLY_COMMAND


class ScriptedModel(NamedTuple):
    """The settings of a scripted model: the share of tasks that it solves, and its made-up prices."""

    solve_rate: float
    prices: Prices


class Script(NamedTuple):
    """What a scripted model has its client do in one attempt, as shell commands and as the patch that they make."""

    commands: list[str]
    patch: bytes


MODELS = {
    "scripted-owl": ScriptedModel(0.85, Prices(input="3", cache_read="0.3", cache_write="3.75", output="15")),
    "scripted-wren": ScriptedModel(0.4, Prices(input="0.5", cache_read="0.05", cache_write="0.6", output="2")),
}
_CHARACTERS_PER_COMMAND = 20_000
_NOTES_PATCH = b"+++ b/NOTES.txt\n@@ -0,0 +1 @@\n+No fix was found.\n"


def build_script(model: str, difficulty: float, seed: str, reference_patch: bytes) -> Script:
    """Returns what a scripted model asks its client to do in one attempt.

    The commands apply the reference patch if the task's `difficulty`, from 0 to 1, is within the model's solve rate.
    `seed` adds repeatable noise, because real models pass only some attempts at tasks that they find hard.
    """
    luck = hashlib.sha256(f"{model} {seed}".encode()).digest()[0] / 255 - 0.5
    if difficulty + 0.3 * luck > MODELS[model].solve_rate:
        return Script(["echo 'No fix was found.' >NOTES.txt"], _NOTES_PATCH)
    encoded = base64.b64encode(gzip.compress(reference_patch, mtime=0)).decode()
    starts = range(0, len(encoded), _CHARACTERS_PER_COMMAND)
    writes = [f"echo {encoded[start : start + _CHARACTERS_PER_COMMAND]} >>/tmp/fix" for start in starts]
    return Script([*writes[:-1], f"{writes[-1]} && base64 -d /tmp/fix | gunzip | {APPLY_COMMAND}"], reference_patch)
