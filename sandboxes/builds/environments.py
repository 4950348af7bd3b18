"""Resolving and installing dependencies, in sandboxes that reach the network through the build proxy."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from fullbench.host import caches
from fullbench.util.values import digest_of
from sandboxes import images
from sandboxes.backends import architecture, open_sandbox
from sandboxes.builds import errors, indexes, toolchains
from sandboxes.builds.errors import BUILD_LIMITS, BUILD_SECONDS, BuildFailed
from sandboxes.harness import Environment
from sandboxes.network import proxy
from sandboxes.protocol import DEFAULT_PATH, OUT_DIR, Command, Sandbox, SandboxPlan

ENV_DIR = "/opt/env"
BUILDER = "/opt/builder"

# In a sandbox these are ours, whatever an image has there.
_OWN_PLACES = re.compile(r"env|builder|project|base|trust|client(-.*)?")


def ensure_image(environment: Environment) -> images.Image:
    """One from a Dockerfile is built first, if it is not cached. Raises BuildFailed."""
    image = environment.image_definition
    if image.dockerfile:
        # The Docker SDK is slow to load.
        from sandboxes.builds import dockerfile_images

        images.cache_entry(image, architecture(), dockerfile_images.build)
    return image


def _of_the_image(environment: Environment) -> dict[str, Path]:
    """What a Dockerfile put in /opt, which the sandbox's own /opt would hide."""
    found = (
        (images.root_folder(ensure_image(environment), architecture()) / "opt").iterdir()
        if environment.dockerfile
        else ()
    )
    folders = [path for path in found if path.is_dir() and not path.is_symlink()]
    if taken := [path.name for path in folders if _OWN_PLACES.fullmatch(path.name)]:
        raise BuildFailed(f"The Dockerfile makes /opt/{taken[0]}, which Fullbench needs. Give it another name.")
    return {f"/opt/{path.name}": path for path in folders}


@contextmanager
def run_online_build(image: str, tools: Sequence[str], files: Mapping[str, str], script: str) -> Iterator[Sandbox]:
    """Runs the script behind the build proxy, and yields the sandbox for its results to be taken."""
    layers = toolchains.layers(tools)
    sources = indexes.current_indexes()
    plan = SandboxPlan(
        images.IMAGES[image], BUILD_LIMITS, layers, {**files, **sources.files()}, outputs=(ENV_DIR, BUILDER)
    )
    variables = {**sources.variables(), "PATH": ":".join([*(f"{place}/bin" for place in layers), DEFAULT_PATH])}
    with open_sandbox(plan) as box:
        with sources.open_proxy() as way_out:
            ports = {proxy.PORT: way_out.socket}
            result = box.run(Command(["sh", "-ec", script], variables, seconds=BUILD_SECONDS, ports=ports))
        errors.require_built(result, way_out)
        errors.require_no_login(box.run, ENV_DIR, BUILDER, OUT_DIR)
        yield box


def is_cached(digest: str) -> bool:
    """By the digest of its Environment. It asks no backend, since this machine may have none."""
    return bool(digest) and any(
        (caches.folder("environments") / _key(digest, each)).is_dir() for each in ("amd64", "arm64")
    )


def _key(digest: str, machine: str = "") -> str:
    return f"{digest[:32]}-{machine or architecture()}"


def layers(environment: Environment, *, building: bool = False) -> dict[str, Path]:
    """What a sandbox needs in order to use the environment, which is built if it is not cached."""
    tools = environment.toolchains + environment.build_toolchains

    def build(entry: Path) -> None:
        with run_online_build(environment.image, tools, environment.lock, environment.script) as box:
            box.export(ENV_DIR, entry / "env")
            box.export(BUILDER, entry / "builder")
        caches.deduplicate_files(entry)

    entry = caches.get_or_build("environments", _key(digest_of(environment)), build)
    always = {**_of_the_image(environment), ENV_DIR: entry / "env"}
    if building:
        return {**toolchains.layers(tools), **always, BUILDER: entry / "builder"}
    return {**toolchains.layers(environment.toolchains), **always}
