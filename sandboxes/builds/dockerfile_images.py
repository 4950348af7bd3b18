"""Builds a Dockerfile in a container whose only network is the build proxy. Either backend can use the result."""

import json
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from django.conf import settings
from docker.errors import ImageNotFound

from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.util.notices import notice
from sandboxes import images
from sandboxes.backends.docker import containers, engine, engine_images
from sandboxes.backends.docker.containers import Container
from sandboxes.builds import bundles, dockerfiles, errors, indexes
from sandboxes.builds.errors import BUILD_LIMITS, BUILD_SECONDS, BuildFailed
from sandboxes.images import Image
from sandboxes.network import proxy
from sandboxes.protocol import FILES_DIR, Command, SandboxFault

_INSTALL_TOOLS_SCRIPT = """
for tool in bash git ps socat prlimit; do
    command -v $tool >/dev/null || { apt-get -qq update; apt-get -qq install --no-install-recommends "$@"; break; }
done
"""
_MOUNTED_DIRS = (*images.MOUNT_POINTS, "home", "dev", "proc", "run", "tmp")
_ROOT_VARIABLES = {"HOME": "/root", "USER": "root", "DEBIAN_FRONTEND": "noninteractive"}
_COPY_HINT = "COPY sees only the files that `inputs` names."


def build_image(image: Image, architecture: str, entry: Path) -> None:
    """Builds the image into `entry`/root, and writes its variables and working folder to `entry`/facts.json.

    Raises BuildFailed, or a Refusal if there is no Docker engine.
    """
    _require_engine()
    notice("Building the Dockerfile. This happens once for each state of its inputs.")
    dockerfile = dockerfiles.parse_dockerfile(image.dockerfile)
    files = {**image.context, **indexes.current_indexes().files()}
    with engine.connect() as api, engine.errors_as_faults():
        base_config = _pull_base(api, dockerfile.base)
        with containers.start_container(api, dockerfile.base, BUILD_LIMITS, [], read_only=False) as container:
            try:
                container.upload(lambda archive: archive.add_files(FILES_DIR, files))
            except SandboxFault as error:
                raise SandboxFault(f"{error} FROM must name an image that is based on Debian or Ubuntu.") from error
            _run_instructions(container, image, dockerfile, base_config)
            container.download("/", entry / "root")
    for name in _MOUNTED_DIRS:
        if (entry / "root" / name).is_symlink():
            raise BuildFailed(f"error: the image's /{name} must be a folder, and is a link.")
    (entry / "facts.json").write_text(json.dumps({"variables": dockerfile.variables, "folder": dockerfile.folder}))


def _require_engine() -> None:
    try:
        engine.inspect_engine()
    except Refusal as refusal:
        message = f"A Dockerfile is built in a Docker engine. {refusal.message}"
        raise Refusal(Code.NO_DOCKER, message, *refusal.next_steps) from refusal


def _pull_base(api: engine.Api, base: str) -> Mapping[str, Any]:
    """Pulls a Dockerfile's base image, and returns the image's configuration.

    If the pull fails, the Docker engine's existing copy is used. If there is no copy, raises Fault for a transient
    failure, and otherwise BuildFailed.
    """
    pull_error = engine_images.pull(api, base)
    try:
        return api.inspect_image(base)["Config"] or {}
    except ImageNotFound:
        errors.raise_if_transient(f"Docker could not pull {base}. {pull_error}")
        raise BuildFailed(f"error: Docker could not pull {base}. {pull_error}") from None


def _run_instructions(
    container: Container, image: Image, dockerfile: dockerfiles.Dockerfile, config: Mapping[str, Any]
) -> None:
    """Runs the Dockerfile's commands in the container, adds the tools that sandboxes need, and cleans up.

    Cleaning up removes the build's input files from the image. Raises BuildFailed if a command fails or the build
    leaves a package index's login in the image, and Fault for a transient failure.
    """
    package_indexes = indexes.current_indexes()
    with package_indexes.open_proxy(settings.DEBIAN_URL) as build_proxy:

        def run(argv: list[str], *hints: str) -> None:
            variables = _ROOT_VARIABLES | package_indexes.variables() | dockerfile.arguments | dockerfile.variables
            command = Command(argv, variables, seconds=BUILD_SECONDS, ports={proxy.PORT: build_proxy.socket})
            errors.require_success(container.run(command), build_proxy, *hints)

        run(["sh", "-ec", f"mkdir -p {dockerfiles.CONTEXT_DIR}; cd {dockerfiles.CONTEXT_DIR}; {bundles.UNPACK_SCRIPT}"])
        base_variables = dict(assignment.partition("=")[::2] for assignment in config.get("Env") or ())
        for line, argv in dockerfile.commands(base_variables, config.get("WorkingDir", "")):
            run(argv, f"That was line {line} of the Dockerfile. {_COPY_HINT}")
        install_tools = ["sh", "-ec", _INSTALL_TOOLS_SCRIPT, "tools", *image.packages]
        run(install_tools, "Fullbench could not add the tools that it needs.")
        remove_inputs = f"if cd {shlex.quote(dockerfile.folder)}; then {bundles.REMOVE_SCRIPT}; fi"
        cleanup = f"rm -rf {dockerfiles.CONTEXT_DIR}; {remove_inputs}"
        run(["sh", "-ec", f"{cleanup}\n{engine_images.finishing_script(image)}"])
    errors.require_no_leaked_login(container.run, "/")
