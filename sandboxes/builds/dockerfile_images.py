"""Building a Dockerfile in a container with no network but the build proxy, into a root for either backend."""

import json
import shlex
from collections.abc import Mapping
from pathlib import Path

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

_TOOLS = """
for tool in bash git ps socat prlimit; do
    command -v $tool >/dev/null || { apt-get -qq update; apt-get -qq install --no-install-recommends "$@"; break; }
done
"""
_MOUNTED = (*images.MOUNT_POINTS, "home", "dev", "proc", "run", "tmp")
_HINT = "COPY sees only the files that `inputs` names."


def build(image: Image, architecture: str, entry: Path) -> None:
    """It also writes the image's variables and its folder into `entry`. Raises BuildFailed."""
    try:
        engine.examine()
    except Refusal as refusal:
        message = f"A Dockerfile is built in a Docker engine. {refusal.message}"
        raise Refusal(Code.NO_DOCKER, message, *refusal.next_steps) from refusal
    notice("Building the Dockerfile. This happens once for each state of its inputs.")
    recipe = dockerfiles.parse_dockerfile(image.dockerfile)
    with engine.connect() as api, engine.faults():
        why_not = engine_images.pull(api, recipe.base)
        try:
            config = api.inspect_image(recipe.base)["Config"] or {}
        except ImageNotFound:
            errors.raise_if_transient(f"Docker could not pull {recipe.base}. {why_not}")
            raise BuildFailed(f"error: Docker could not pull {recipe.base}. {why_not}") from None
        with containers.started(api, recipe.base, BUILD_LIMITS, [], read_only=False) as container:
            try:
                container.put(
                    lambda archive: archive.add_files(FILES_DIR, {**image.context, **indexes.current_indexes().files()})
                )
            except SandboxFault as error:
                raise SandboxFault(f"{error} FROM must name an image that is based on Debian or Ubuntu.") from error
            _follow(container, image, recipe, config)
            container.take("/", entry / "root")
    if odd := [name for name in _MOUNTED if (entry / "root" / name).is_symlink()]:
        raise BuildFailed(f"error: the image's /{odd[0]} must be a folder, and is a link.")
    (entry / "facts.json").write_text(json.dumps({"variables": recipe.variables, "folder": recipe.folder}))


def _follow(container: Container, image: Image, recipe: dockerfiles.Dockerfile, config: Mapping[str, str]) -> None:
    sources = indexes.current_indexes()
    with sources.open_proxy(settings.DEBIAN_URL) as way_out:

        def run(argv: list[str], *hints: str) -> None:
            variables = {"HOME": "/root", "USER": "root", "DEBIAN_FRONTEND": "noninteractive", **sources.variables()}
            variables |= recipe.arguments | recipe.variables
            command = Command(argv, variables, seconds=BUILD_SECONDS, ports={proxy.PORT: way_out.socket})
            errors.require_built(container.run(command), way_out, *hints)

        run(["sh", "-ec", f"mkdir -p {dockerfiles.CONTEXT}; cd {dockerfiles.CONTEXT}; {bundles.UNPACK_SCRIPT}"])
        given = dict(each.partition("=")[::2] for each in config.get("Env") or ())
        for line, argv in recipe.commands(given, config.get("WorkingDir", "")):
            run(argv, f"That was line {line} of the Dockerfile. {_HINT}")
        run(["sh", "-ec", _TOOLS, "tools", *image.packages], "Fullbench could not add the tools that it needs.")
        tidy = f"rm -rf {dockerfiles.CONTEXT}; if cd {shlex.quote(recipe.folder)}; then {bundles.REMOVE_SCRIPT}; fi"
        run(["sh", "-ec", f"{tidy}\n{engine_images.finishing(image)}"])
    errors.require_no_login(container.run, "/")
