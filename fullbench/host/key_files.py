"""The key files in the data folder's `secrets/`, which hold the site's keys that no environment variable supplies."""

from pathlib import Path

from django.conf import settings
from django.utils import timezone

from fullbench.error_codes import Code
from fullbench.errors import NextStep, Refusal
from fullbench.host import storage

# Django's secret key, which signs sessions and the links in mail.
SECRET = "django.key"
# The key that signs snapshots and the public log.
SIGNING = "signing.key"
# The keys that encrypt the workspaces' provider keys.
ENCRYPTION = "encryption.key"

PUT_BACK = NextStep("Put it back from a backup.", "fullbench restore FILE --repair")
COPY_AGAIN = NextStep("Copy it again, whole and with no quotes, or make a new one.", "openssl rand -base64 32")


def path(name: str) -> Path:
    """Returns the path of the key file with this name."""
    return Path(settings.DATA_DIR) / "secrets" / name


def read(name: str) -> str | None:
    """Returns a key file's text, or None if there is no such file."""
    try:
        return path(name).read_text(encoding="utf-8", errors="replace").strip()
    except FileNotFoundError:
        return None
    except OSError as error:
        message = f"{path(name)} cannot be read: {error.strerror}."
        raise Refusal(Code.BAD_SETTING, message, "Let the user that Fullbench runs as read it.") from error


def create(name: str, key: str, variable: str) -> str:
    """Writes `key` to the named key file unless that file exists, and returns the key that the file then holds.

    If another process has just written the file, that process's key is returned.

    Refuses if the site uses an S3 bucket, since the key must then come from the environment variable that `variable`
    names.
    """
    require_one_host(variable)
    storage.write_atomically(path(name), key.encode(), replace=False)
    return read(name) or ""


def require_one_host(variable: str) -> None:
    """Refuses to let this machine generate a key file if the site uses an S3 bucket.

    Machines that share a bucket must all get the same key, from the environment variable that `variable` names.
    """
    if settings.S3_URL:
        step = "Make one with `openssl rand -base64 32`, or for the secret key with 48, and give it to each host."
        raise Refusal(Code.BAD_SETTING, f"With FULLBENCH_S3_URL, {variable} must be set.", step)


def set_aside(name: str) -> Path | None:
    """Renames a key file with a `.replaced-` suffix, so that writing a new key does not destroy the old key.

    Returns the file's new path, or None if there is no such file.
    """
    if not path(name).exists():
        return None
    return path(name).rename(path(f"{name}{replaced_suffix()}"))


def replaced_suffix() -> str:
    """Returns a suffix with the current time, such as `.replaced-20260131-120000`, for renaming a replaced file."""
    return f".replaced-{timezone.now():%Y%m%d-%H%M%S}"
