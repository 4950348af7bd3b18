"""Made-up models for demonstrations. They are handed the upstream fix, and use it on some attempts."""

import base64
import gzip
import hashlib

from sandboxes.providers.pricing import Prices
from sandboxes.workbench.patches import APPLY_COMMAND

# Each with the share of tasks that it solves, and its prices, all made up.
MODELS = {
    "scripted-owl": (0.85, Prices(input="3", cache_read="0.3", cache_write="3.75", output="15")),
    "scripted-wren": (0.4, Prices(input="0.5", cache_read="0.05", cache_write="0.6", output="2")),
}
_PIECE = 20_000


def commands(model: str, task_rank: float, attempt: str, reference: bytes) -> list[str]:
    """`task_rank`, from 0 to 1, is how hard the task is. Real models waver near their limit, and so do these."""
    luck = hashlib.sha256(f"{model} {attempt}".encode()).digest()[0] / 255 - 0.5
    if task_rank + 0.3 * luck > MODELS[model][0]:
        return ["echo 'No fix was found.' >NOTES.txt"]
    text = base64.b64encode(gzip.compress(reference, mtime=0)).decode()
    writes = [f"echo {text[at : at + _PIECE]} >>/tmp/fix" for at in range(0, len(text), _PIECE)]
    return [*writes[:-1], f"{writes[-1]} && base64 -d /tmp/fix | gunzip | {APPLY_COMMAND}"]
