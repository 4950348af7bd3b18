"""Defines the sandboxes' root file systems, and builds and caches them.

An image is Debian packages, unpacked once. No install script runs, so building one needs no privilege.
"""

import hashlib
import operator
import os
import shutil
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from django.conf import settings
from django.core.files.base import File
from django.core.files.storage import default_storage
from pydantic import Field

from fullbench.error_codes import Code
from fullbench.errors import Fault, Refusal
from fullbench.host import caches, processes, remote_hosts
from fullbench.host.outages import retry_during_outage
from fullbench.util import url_credentials
from fullbench.util.notices import notice
from fullbench.util.values import Value, digest_of

# A name that ends in a dash would tell apt to remove the package.
PACKAGE_PATTERN = r"^[a-z0-9][a-z0-9+.-]{0,98}[a-z0-9+]$"
KEYRING = Path("/usr/share/keyrings/debian-archive-keyring.gpg")
# etc/apt holds the host's mirror and proxy, which may come with a password.
REMOVED_DIRS = ("etc/apt", "usr/share/doc", "usr/share/info", "usr/share/locale", "usr/share/man")
_HEADER_MTIME = 86400
_DEBIAN_ARCHITECTURES = {"x86_64": "amd64", "amd64": "amd64", "aarch64": "arm64", "arm64": "arm64"}
# The root is read-only in a sandbox, so the folders that are mounted over it must be there already.
MOUNT_POINTS = ("fullbench", "home/agent", "opt", "out", "work")


class Image(Value):
    """The definition of a root file system: a list of Debian packages, or a Dockerfile."""

    name: str
    suite: str
    packages: tuple[str, ...]
    # What the packages' install scripts would have made.
    links: dict[str, str]
    files: dict[str, str]
    # With a Dockerfile, `builds.dockerfile_images` builds the image, and adds the packages only if they are missing.
    dockerfile: str = Field(default="", exclude_if=operator.not_)
    context: dict[str, str] = Field(default_factory=dict, exclude_if=operator.not_)

    @property
    def definition_digest(self) -> str:
        return digest_of(self)

    def with_packages(self, packages: tuple[str, ...]) -> "Image":
        """Returns the definition of this image with more Debian packages in it."""
        added = tuple(package for package in packages if package not in self.packages)
        return self.model_copy(update={"packages": self.packages + added})


_PACKAGES = """
    base-files bash bsdutils coreutils dash debianutils diffutils findutils g++ gawk gcc git grep gzip hostname
    less libc-bin libc6-dev make ncurses-base ncurses-bin netbase patch pkgconf procps ripgrep sed socat tar
    tzdata util-linux xz-utils
"""
BASE_IMAGE = Image(
    name="base",
    suite="bookworm",
    packages=tuple(_PACKAGES.split()),
    links={
        "usr/bin/awk": "gawk",
        "usr/bin/c++": "g++",
        "usr/bin/cc": "gcc",
        "usr/bin/pager": "less",
        "usr/bin/which": "which.debianutils",
        "etc/localtime": "/usr/share/zoneinfo/UTC",
    },
    files={
        "etc/passwd": "root:x:0:0::/root:/bin/bash\nagent:x:1000:1000::/home/agent:/bin/bash\n",
        "etc/group": "root:x:0:\nagent:x:1000:\n",
        "etc/hostname": "sandbox\n",
        "etc/hosts": "127.0.0.1 localhost sandbox\n::1 localhost\n",
        "etc/nsswitch.conf": "passwd: files\ngroup: files\nhosts: files\n",
        "etc/resolv.conf": "",
        # Debian's own profile would reset PATH in the login shells that agents start.
        "etc/profile": "",
    },
)
_KERNEL_PACKAGES = "bc bison ccache flex libelf-dev libssl-dev openssl perl python3"
KERNEL_IMAGE = BASE_IMAGE.model_copy(
    update={"name": "kernel", "packages": (*BASE_IMAGE.packages, *_KERNEL_PACKAGES.split())}
)
IMAGES = {BASE_IMAGE.name: BASE_IMAGE, KERNEL_IMAGE.name: KERNEL_IMAGE}


def from_dockerfile(dockerfile: str, context: dict[str, str]) -> Image:
    """Returns the definition of the image that a Dockerfile builds from the files in `context`."""
    packages = ("bash", "git", "procps", "socat", "util-linux")
    return Image(
        name="own",
        suite="",
        packages=packages,
        links={},
        files=BASE_IMAGE.files,
        dockerfile=dockerfile,
        context=context,
    )


def debian_architecture(machine: str) -> str:
    """Returns Debian's name for the architecture that `uname -m` prints."""
    if name := _DEBIAN_ARCHITECTURES.get(machine.lower()):
        return name
    raise Refusal(Code.UNSUPPORTED_MACHINE, f"Sandboxes cannot run on {machine}.", "Use an amd64 or arm64 machine.")


def root_folder(image: Image, architecture: str) -> Path:
    """Returns the folder that holds the image's files, and builds the image first if it is not cached."""
    return cache_entry(image, architecture) / "root"


def built_digest(image: Image, architecture: str) -> str:
    """Returns the digest of the files in the built image, which differs as Debian updates its packages."""
    return (cache_entry(image, architecture) / "digest").read_text()


def is_cached(image: Image, architecture: str) -> bool:
    return (caches.folder("images") / _cache_key(image, architecture)).is_dir()


def _cache_key(image: Image, architecture: str) -> str:
    return f"{image.name}-{architecture}-{image.definition_digest[:16]}"


def cache_entry(image: Image, architecture: str, build: Callable[[Image, str, Path], object] | None = None) -> Path:
    """Returns the cached folder that holds an image's files in `root`, and their hash in `digest`.

    A missing image is built. If the site has an S3 store and the image has no Dockerfile, it is downloaded from the
    store if possible, and otherwise uploaded after building, so that all hosts use the same files.

    `build` takes the place of the usual builder, and must make `root` in the empty folder that it is given.
    """
    key = _cache_key(image, architecture)
    stored_name = f"images/{key}.tar.gz"
    # Debian's packages change, so hosts that each built their own image would run on different ones.
    is_shared = settings.S3_URL and not image.dockerfile

    def fill(folder: Path) -> None:
        if is_shared and _download(stored_name, folder):
            return
        (build or _build)(image, architecture, folder)
        (folder / "digest").write_text(_content_digest(folder / "root"))
        if is_shared:
            _upload(stored_name, folder)

    return caches.get_or_build("images", key, fill)


def _upload(name: str, entry: Path) -> None:
    with caches.scratch() as scratch:
        processes.run(["tar", "-I", "gzip -1", "-cf", scratch / "image", "-C", entry, "digest", "root"])
        with (scratch / "image").open("rb") as file:
            retry_during_outage(lambda: default_storage.save(name, File(file)))


def _download(name: str, entry: Path) -> bool:
    """Downloads a built image from the site's store into the cache folder `entry`, and returns True.

    Returns False if the store has no copy, or if the copy does not match its digest.
    """
    if not retry_during_outage(lambda: default_storage.exists(name)):
        return False
    with caches.scratch() as scratch, suppress(processes.ProcessFailed, FileNotFoundError):
        with retry_during_outage(lambda: default_storage.open(name)) as stored, (scratch / "image").open("wb") as file:
            shutil.copyfileobj(stored, file)
        processes.run(["tar", "--no-same-owner", "-xzf", scratch / "image", "-C", scratch, "digest", "root"])
        if (scratch / "digest").read_text() == _content_digest(scratch / "root"):
            for part in ("digest", "root"):
                (scratch / part).rename(entry / part)
            return True
    return False


def _build(image: Image, architecture: str, entry: Path) -> None:
    if image.dockerfile:
        raise Fault("The image of a Dockerfile has gone from the cache.")
    label = "sandbox" if image.name == BASE_IMAGE.name else image.name
    notice(f"Building the {label} image. This happens once, and takes about half a minute.")
    tree = entry / "root"
    for name in ("bin", "sbin", "lib", "lib64"):
        (tree / "usr" / name).mkdir(parents=True)
        (tree / name).symlink_to(f"usr/{name}")
    _unpack_packages(image, architecture, tree)
    for name in ("dev", *REMOVED_DIRS):
        caches.remove_tree(tree / name)
    for name in ("dev", *MOUNT_POINTS):
        (tree / name).mkdir(parents=True, exist_ok=True)
    for name in (*image.links, *image.files):
        (tree / name).unlink(missing_ok=True)
    for name, target in image.links.items():
        (tree / name).symlink_to(target)
    for name, content in image.files.items():
        (tree / name).write_text(content)
    # Headers must be older than any cached build, or make would recompile whatever includes them.
    for header in (tree / "usr").rglob("*.h"):
        os.utime(header, (_HEADER_MTIME, _HEADER_MTIME), follow_symlinks=False)


def _unpack_packages(image: Image, architecture: str, tree: Path) -> None:
    argv: list[str | Path] = [
        *("mmdebstrap", "--mode=chrootless", "--variant=extract", "--format=directory"),
        *("--skip=check/empty", "--skip=check/chrootless", "--skip=check/qemu", f"--keyring={KEYRING}"),
        *('--aptopt=APT::Sandbox::User "root"', '--aptopt=Acquire::Retries "3"'),
        # Otherwise apt takes an unknown name with a dot in it for a regular expression.
        '--aptopt=APT::Cmd::Pattern-Only "true"',
        *(f"--architectures={architecture}", f"--include={','.join(image.packages)}"),
        *(image.suite, tree, "-"),
    ]
    # The mirror's URL may hold a password, which anyone on this machine could read in a command line.
    sources = f"deb {settings.DEBIAN_URL} {image.suite} main\n"
    try:
        processes.run(argv, stdin=sources.encode(), env={**os.environ, **remote_hosts.proxy_variables()})
    except processes.ProcessFailed as error:
        raise Fault(url_credentials.redact_password(str(error), settings.DEBIAN_URL)) from None


def _content_digest(tree: Path) -> str:
    digest = hashlib.sha256()
    for path in sorted(tree.rglob("*")):
        digest.update(os.fsencode(path.relative_to(tree)) + b"\0")
        if path.is_symlink():
            digest.update(os.fsencode(path.readlink()))
        elif path.is_file():
            with path.open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()
