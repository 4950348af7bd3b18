"""The files in the data folder's `secrets/`, which hold the keys that the environment does not give."""

from pathlib import Path

from django.conf import settings
from django.utils import timezone

from fullbench.error_codes import Code
from fullbench.errors import NextStep, Refusal
from fullbench.host import storage

SECRET = "django.key"
SIGNING = "signing.key"
ENCRYPTION = "encryption.key"

PUT_BACK = NextStep("Put it back from a backup.", "fullbench restore FILE --repair")
COPY_AGAIN = NextStep("Copy it again, whole and with no quotes, or make a new one.", "openssl rand -base64 32")


def path(name: str) -> Path:
    return Path(settings.DATA_DIR) / "secrets" / name


def read(name: str) -> str | None:
    """Returns the file's text, or None if there is no such file."""
    try:
        return path(name).read_text(encoding="utf-8", errors="replace").strip()
    except FileNotFoundError:
        return None
    except OSError as error:
        message = f"{path(name)} cannot be read: {error.strerror}."
        raise Refusal(Code.BAD_SETTING, message, "Let the user that Fullbench runs as read it.") from error


def create(name: str, key: str, variable: str) -> str:
    """Writes a site's first key. If another process has just done so, returns that one's key instead."""
    require_one_host(variable)
    storage.write_atomically(path(name), key.encode(), replace=False)
    return read(name) or ""


def require_one_host(variable: str) -> None:
    """Refuses on hosts that share a bucket, since they may not each make a key of their own."""
    if settings.S3_URL:
        step = "Make one with `openssl rand -base64 32`, or for the secret key with 48, and give it to each host."
        raise Refusal(Code.BAD_SETTING, f"With FULLBENCH_S3_URL, {variable} must be set.", step)


def set_aside(name: str) -> Path | None:
    """Renames the file, so that another key can take its place and none is destroyed. Returns its new name."""
    if not path(name).exists():
        return None
    return path(name).rename(path(f"{name}{replaced_suffix()}"))


def replaced_suffix() -> str:
    return f".replaced-{timezone.now():%Y%m%d-%H%M%S}"
