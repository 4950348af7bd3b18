"""Removes the containers, volumes and images that we no longer need from the Docker engine, such as after a crash."""

from contextlib import suppress

from docker.errors import APIError

from fullbench.host import caches
from sandboxes.backends.docker import containers, engine, volumes

# The tag of an image in this repository also ends the name of the cache entry that the image was made from.
_DOCKERFILE_IMAGES = "fullbench-own"


def remove_leftovers(api: engine.Api) -> None:
    """Removes the containers, volumes and images that this machine's cache folder owns and no longer needs.

    Only objects with the cache folder's owner label are looked at, since others may share the Docker engine.
    """
    owned = {"label": f"{engine.OWNER_LABEL}={engine.owner_id()}"}
    _remove_abandoned_containers(api, owned)
    _remove_stale_volumes(api, owned)
    _remove_stale_images(api, owned)


def _remove_abandoned_containers(api: engine.Api, filters: dict[str, str]) -> None:
    for container in api.containers(all=True, filters=filters):
        # A container that someone else made from our image has the image's labels, and so names no folder.
        scratch = container["Labels"].get(containers.SCRATCH_LABEL)
        if scratch and not caches.is_scratch_in_use(caches.folder("scratch") / scratch):
            containers.remove_container(api, container["Id"])


def _remove_stale_volumes(api: engine.Api, filters: dict[str, str]) -> None:
    for volume in api.volumes(filters=filters)["Volumes"] or ():
        if not volumes.is_current(volume["Name"], volume["Labels"]):
            # The engine refuses to remove a volume that is in use.
            with suppress(APIError):
                api.remove_volume(volume["Name"])
                volumes.remove_marker(volume["Labels"])


def _remove_stale_images(api: engine.Api, filters: dict[str, str]) -> None:
    for image in api.images(filters={**filters, "reference": _DOCKERFILE_IMAGES}):
        for tag in image["RepoTags"] or ():
            if not any(caches.folder("images").glob(f"own-*-{tag.partition(':')[2]}/")):
                with suppress(APIError):
                    api.remove_image(tag)
    for image in api.images(quiet=True, filters={**filters, "dangling": True}):
        with suppress(APIError):
            api.remove_image(image)
