"""An image's definition, made into an image in the engine: on a registry's Debian, or else from our own build."""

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

_SECONDS = 3600
# Debian's base may have newer libraries than its suite's last release, so the updates must be on offer too.
_INSTALL = """
rm -rf /etc/apt/sources.list.d/*
printf 'deb %s main\\n' "$URL $SUITE" "$URL $SUITE-updates" "$URL-security $SUITE-security" >/etc/apt/sources.list
apt="apt-get -qq -o Acquire::Retries=3 -o Acquire::http::Pipeline-Depth=0 -o Acquire::https::CaInfo=$SSL_CERT_FILE"
$apt update || true
DEBIAN_FRONTEND=noninteractive $apt install --no-install-recommends "$@"
"""


def ensure_image(api: engine.Api, image: Image) -> str:
    """Its id. It is built if the engine lacks it."""
    name = f"fullbench-{image.name}:{image.definition_digest[:16]}"
    if not _id(api, name):
        with caches.locked(caches.folder("images") / name.replace(":", "-")):
            if not _id(api, name):
                _build(api, image, name)
    return _id(api, name)


def _id(api: engine.Api, name: str) -> str:
    with suppress(ImageNotFound):
        return str(api.inspect_image(name)["Id"])
    return ""


def _build(api: engine.Api, image: Image, name: str) -> None:
    notice("Making the sandbox image in Docker. This happens once, and takes a minute or two.")
    # A commit would keep the container's own label, and pass it on to whatever anyone makes from the image.
    labels = [f"LABEL {engine.OWNER}={engine.owner()}", f'LABEL {containers.SCRATCH}=""']
    if image.dockerfile:
        _from_own_build(api, image, name, labels)
        return
    base = f"{settings.DOCKER_BASE}:{image.suite}-slim"
    why_not = pull(api, base)
    if _id(api, base):
        _on_base(api, image, base, name, labels)
    elif shutil.which("mmdebstrap"):
        _from_own_build(api, image, name, labels)
    else:
        cure = "Let the engine reach its registry, or set FULLBENCH_DOCKER_BASE to a mirror of that image."
        raise Fault(f"Docker could not pull {base}: {why_not} {cure}")


def pull(api: engine.Api, base: str) -> str:
    """What went wrong, if anything did."""
    try:
        errors = [event["error"] for event in api.pull(base, stream=True, decode=True) if "error" in event]
    except DockerException as error:
        errors = [getattr(error, "explanation", None) or str(error)]
    return one_line(" ".join(errors))[-300:]


def _on_base(api: engine.Api, image: Image, base: str, name: str, labels: list[str]) -> None:
    """apt goes through the build proxy, as any build does, so the engine's containers need no network."""
    variables = {
        **proxy.variables(),
        "URL": url_credentials.strip_credentials(settings.DEBIAN_URL).rstrip("/"),
        "SUITE": image.suite,
    }
    argv = ["sh", "-ec", _INSTALL + finishing(image), "install", *image.packages]
    with containers.started(api, base, Limits(), [], read_only=False) as container:
        container.put(lambda archive: archive.add_files(FILES_DIR, proxy.files()))
        with proxy.build_proxy([settings.DEBIAN_URL]) as way_out:
            result = container.run(Command(argv, variables, seconds=_SECONDS, ports={proxy.PORT: way_out.socket}))
        if not result.ok:
            raise Fault(f"The sandbox image could not be built on {base}. {tail(result.log, 1500)}")
        repository, tag = name.split(":")
        with engine.waiting(api, _SECONDS):
            api.commit(container.name, repository=repository, tag=tag, changes=labels)


def finishing(image: Image) -> str:
    steps = [
        ["cd", "/"],
        ["rm", "-rf", *images.UNWANTED, "var/lib/apt/lists", "var/cache/apt", "var/log/apt"],
        ["mkdir", "-p", *images.MOUNT_POINTS],
        *(["ln", "-sfn", target, path] for path, target in image.links.items()),
        *(["sh", "-c", 'printf %s "$1" >"$0"', path, content] for path, content in image.files.items()),
    ]
    return "\n".join(map(shlex.join, steps))


def _from_own_build(api: engine.Api, image: Image, name: str, labels: list[str]) -> None:
    root = images.root_folder(image, engine.facts().architecture)
    with tempfile.TemporaryFile(dir=caches.folder("images")) as file:
        with closing(archives.Archive(file)) as archive:
            archive.add_tree("/", root)
        file.seek(0)
        repository, tag = name.split(":")
        said = api.import_image_from_data(file, repository, tag, changes=labels)
    if not _id(api, name):
        raise Fault(f"Docker could not import the sandbox image. {tail(said, 500)}")
