"""Installs a project's locked dependencies in a sandbox behind the build proxy, and caches them as layers."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

from fullbench.errors import Fault
from fullbench.host import caches
from fullbench.util.values import digest_of
from sandboxes import images
from sandboxes.backends import architecture, current_backend, open_sandbox
from sandboxes.builds import errors, indexes, toolchains
from sandboxes.builds.errors import BUILD_LIMITS, BUILD_SECONDS, BuildFailed
from sandboxes.harness import Environment
from sandboxes.network import proxy
from sandboxes.protocol import DEFAULT_PATH, OUT_DIR, Command, Sandbox, SandboxPlan

# What tests need, and what only building the project needs.
ENV_DIR = "/opt/env"
BUILDER_DIR = "/opt/builder"

# Sandboxes mount their own folders under these names in /opt, whatever an image has there.
_RESERVED_OPT_NAMES = re.compile(r"env|builder|project|base|trust|client(-.*)?")
_UNKNOWN_PACKAGE = re.compile(r"Unable to locate package (\S+)|Package '(\S+)' has no installation candidate")

_packages: ContextVar[tuple[str, ...]] = ContextVar("packages", default=())


@contextmanager
def use_packages(packages: tuple[str, ...]) -> Iterator[None]:
    """Adds these Debian packages to the image of every online build in the block, such as one that resolves a lock."""
    token = _packages.set(tuple(sorted(set(packages))))
    try:
        yield
    finally:
        _packages.reset(token)


def environment_layers(environment: Environment, *, building: bool = False) -> dict[str, Path]:
    """Returns the layers of an environment by mount point, and builds it first if it is not cached.

    With `building`, they include the toolchains and packages that only a build may see. Raises BuildFailed.
    """
    all_toolchains = environment.toolchains + environment.build_toolchains
    if environment.installed_with:
        installed = environment.model_copy(update={"toolchains": environment.installed_with, "installed_with": ()})
        layers = environment_layers(installed, building=building)
        return layers | toolchains.layers(all_toolchains if building else environment.toolchains)

    def build(entry: Path) -> None:
        with (
            use_packages(environment.packages),
            run_online_build(environment.image, all_toolchains, environment.lock, environment.script) as sandbox,
        ):
            sandbox.export(ENV_DIR, entry / "env")
            sandbox.export(BUILDER_DIR, entry / "builder")
        caches.deduplicate_files(entry)

    entry = caches.get_or_build("environments", _cache_key(digest_of(environment), architecture()), build)
    layers = {**_image_layers(environment), ENV_DIR: entry / "env"}
    if building:
        return {**toolchains.layers(all_toolchains), **layers, BUILDER_DIR: entry / "builder"}
    return {**toolchains.layers(environment.toolchains), **layers}


@contextmanager
def run_online_build(image: str, tools: Sequence[str], files: Mapping[str, str], script: str) -> Iterator[Sandbox]:
    """Runs a shell script in a new sandbox that has a network through the build proxy, and yields the sandbox.

    `tools` names the toolchains to mount, and `files` are put in /fullbench. The caller can read or export the
    script's results inside the block. Raises BuildFailed if the script fails or leaves a package index's login in
    its results, and Fault if the failure was transient.
    """
    layers = toolchains.layers(tools)
    package_indexes = indexes.current_indexes()
    plan = SandboxPlan(
        image=_ensure_packages(images.IMAGES[image].with_packages(_packages.get())),
        limits=BUILD_LIMITS,
        layers=layers,
        files={**files, **package_indexes.files()},
        outputs=(ENV_DIR, BUILDER_DIR),
    )
    path = ":".join([*(f"{mount_point}/bin" for mount_point in layers), DEFAULT_PATH])
    variables = {**package_indexes.variables(), "PATH": path}
    with open_sandbox(plan) as sandbox:
        with package_indexes.open_proxy() as build_proxy:
            ports = {proxy.PORT: build_proxy.socket}
            result = sandbox.run(Command(["sh", "-ec", script], variables, seconds=BUILD_SECONDS, ports=ports))
        errors.require_success(result, build_proxy)
        errors.require_no_leaked_login(sandbox.run, ENV_DIR, BUILDER_DIR, OUT_DIR)
        yield sandbox


def ensure_image(environment: Environment) -> images.Image:
    """Returns the definition of the environment's image, after building the image if it has a Dockerfile.

    An image that is already cached is not built again. Raises BuildFailed if the build fails.
    """
    image = environment.image_definition
    if image.dockerfile:
        # The Docker SDK is slow to load.
        from sandboxes.builds import dockerfile_images

        images.cache_entry(image, architecture(), dockerfile_images.build_image)
        return image
    return _ensure_packages(image)


def _ensure_packages(image: images.Image) -> images.Image:
    """Returns the image, after building it if it has added packages. Raises BuildFailed if Debian lacks one."""
    if image != images.IMAGES[image.name]:
        try:
            current_backend().image_digest(image)
        except Fault as fault:
            unknown = {"".join(names) for names in _UNKNOWN_PACKAGE.findall(str(fault))}
            # If a package of the usual image is unknown too, the mirror is at fault.
            if unknown and unknown.isdisjoint(images.IMAGES[image.name].packages):
                names = ", ".join(sorted(unknown))
                raise BuildFailed(f"error: Debian {image.suite} has no package {names}. Correct `packages`.") from None
            raise
    return image


def is_cached(digest: str) -> bool:
    """Says whether the environment with this digest is cached. It asks no backend, since this machine may have none."""
    if not digest:
        return False
    return any((caches.folder("environments") / _cache_key(digest, name)).is_dir() for name in ("amd64", "arm64"))


def _cache_key(digest: str, architecture_name: str) -> str:
    return f"{digest[:32]}-{architecture_name}"


def _image_layers(environment: Environment) -> dict[str, Path]:
    """Returns each folder that the environment's Dockerfile made in /opt as a layer, by mount point.

    A sandbox mounts a separate /opt, which would otherwise hide these folders. Raises BuildFailed if a folder has a
    name that Fullbench reserves.
    """
    if not environment.dockerfile:
        return {}
    layers = {}
    for path in (images.root_folder(ensure_image(environment), architecture()) / "opt").iterdir():
        if path.is_symlink() or not path.is_dir():
            continue
        if _RESERVED_OPT_NAMES.fullmatch(path.name):
            raise BuildFailed(f"The Dockerfile makes /opt/{path.name}, which Fullbench needs. Give it another name.")
        layers[f"/opt/{path.name}"] = path
    return layers
