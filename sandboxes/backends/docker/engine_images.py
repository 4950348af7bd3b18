"""Turns a sandbox image's definition into an image in the Docker engine.

The image is either built on a Debian base image from a container registry, or built on this machine and imported.
"""

import shlex
import shutil
import tempfile
from contextlib import closing, suppress

from django.conf import settings
from docker.errors import DockerException, ImageNotFound

from fullbench.errors import Fault
from fullbench.host import caches
from fullbench.util import url_credentials
from fullbench.util.notices import notice
from fullbench.util.text import one_line, tail
from sandboxes import images
from sandboxes.backends.docker import archives, containers, engine
from sandboxes.images import Image
from sandboxes.network import proxy
from sandboxes.protocol import FILES_DIR, Command, Limits

_BUILD_TIMEOUT_SECONDS = 3600
# Debian's base may have newer libraries than its suite's last release, so the updates must be on offer too.
_INSTALL_SCRIPT = """
rm -rf /etc/apt/sources.list.d/*
printf 'deb %s main\\n' "$URL $SUITE" "$URL $SUITE-updates" "$URL-security $SUITE-security" >/etc/apt/sources.list
apt="apt-get -qq -o Acquire::Retries=3 -o Acquire::http::Pipeline-Depth=0 -o Acquire::https::CaInfo=$SSL_CERT_FILE"
$apt update || true
DEBIAN_FRONTEND=noninteractive $apt -o APT::Cmd::Pattern-Only=true install --no-install-recommends "$@"
"""


def ensure_image(api: engine.Api, image: Image) -> str:
    """Returns a sandbox image's id in the Docker engine, and builds the image first if the engine lacks it."""
    name = f"fullbench-{image.name}:{image.definition_digest[:16]}"
    if not _image_id(api, name):
        with caches.locked(caches.folder("images") / name.replace(":", "-")):
            if not _image_id(api, name):
                _build(api, image, name)
    return _image_id(api, name)


def _image_id(api: engine.Api, name: str) -> str:
    with suppress(ImageNotFound):
        return str(api.inspect_image(name)["Id"])
    return ""


def _build(api: engine.Api, image: Image, name: str) -> None:
    notice("Making the sandbox image in Docker. This happens once, and takes a minute or two.")
    # A commit would keep the container's own label, and pass it on to whatever anyone makes from the image.
    labels = [f"LABEL {engine.OWNER_LABEL}={engine.owner_id()}", f'LABEL {containers.SCRATCH_LABEL}=""']
    if image.dockerfile:
        _import_local_build(api, image, name, labels)
        return
    base = f"{settings.DOCKER_BASE}:{image.suite}-slim"
    pull_error = pull(api, base)
    if _image_id(api, base):
        _build_on_base(api, image, base, name, labels)
    elif shutil.which("mmdebstrap"):
        _import_local_build(api, image, name, labels)
    else:
        advice = "Let the engine reach its registry, or set FULLBENCH_DOCKER_BASE to a mirror of that image."
        raise Fault(f"Docker could not pull {base}: {pull_error} {advice}")


def pull(api: engine.Api, base: str) -> str:
    """Pulls the image `base` into the Docker engine. Returns the error message, or an empty string on success."""
    try:
        errors = [event["error"] for event in api.pull(base, stream=True, decode=True) if "error" in event]
    except DockerException as error:
        errors = [getattr(error, "explanation", None) or str(error)]
    return one_line(" ".join(errors))[-300:]


def _build_on_base(api: engine.Api, image: Image, base: str, name: str, labels: list[str]) -> None:
    """Builds a sandbox image by installing its Debian packages on the Docker image `base`, and saves it as `name`.

    apt uses the build proxy, so the container needs no network. Raises Fault if the install fails.
    """
    variables = {
        **proxy.proxy_variables(),
        "URL": url_credentials.strip_credentials(settings.DEBIAN_URL).rstrip("/"),
        "SUITE": image.suite,
    }
    argv = ["sh", "-ec", _INSTALL_SCRIPT + finishing_script(image), "install", *image.packages]
    with containers.start_container(api, base, Limits(), [], read_only=False) as container:
        container.upload(lambda archive: archive.add_files(FILES_DIR, proxy.ca_bundle_files()))
        with proxy.serve_build_proxy([settings.DEBIAN_URL]) as build_proxy:
            ports = {proxy.PORT: build_proxy.socket}
            result = container.run(Command(argv, variables, seconds=_BUILD_TIMEOUT_SECONDS, ports=ports))
        if not result.ok:
            raise Fault(f"The sandbox image could not be built on {base}. {tail(result.log, 1500)}")
        repository, tag = name.split(":")
        with engine.timeout(api, _BUILD_TIMEOUT_SECONDS):
            api.commit(container.name, repository=repository, tag=tag, changes=labels)


def finishing_script(image: Image) -> str:
    """Returns the shell script that turns a container's file system into a sandbox image.

    The script removes apt's settings and caches, and the documentation and locale folders. It creates the sandbox's
    mount points, and adds the links and files in the image's definition.
    """
    steps = [
        ["cd", "/"],
        ["rm", "-rf", *images.REMOVED_DIRS, "var/lib/apt/lists", "var/cache/apt", "var/log/apt"],
        ["mkdir", "-p", *images.MOUNT_POINTS],
        *(["ln", "-sfn", target, path] for path, target in image.links.items()),
        *(["sh", "-c", 'printf %s "$1" >"$0"', path, content] for path, content in image.files.items()),
    ]
    return "\n".join(map(shlex.join, steps))


def _import_local_build(api: engine.Api, image: Image, name: str, labels: list[str]) -> None:
    """Imports a sandbox image's files from this machine's cache into the Docker engine, as the image `name`.

    An image of Debian packages is built first if it is not cached. Raises Fault if the import fails.
    """
    root = images.root_folder(image, engine.engine_info().architecture)
    with tempfile.TemporaryFile(dir=caches.folder("images")) as file:
        with closing(archives.Archive(file)) as archive:
            archive.add_tree("/", root)
        file.seek(0)
        repository, tag = name.split(":")
        response = api.import_image_from_data(file, repository, tag, changes=labels)
    if not _image_id(api, name):
        raise Fault(f"Docker could not import the sandbox image. {tail(response, 500)}")
