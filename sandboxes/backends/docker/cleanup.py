"""Clearing away what a crash of ours, or of the engine's, left in it. Only what has our owner's label is looked at."""

from contextlib import suppress

from docker.errors import APIError

from fullbench.host import caches
from sandboxes.backends.docker import containers, engine, volumes

# The tag of such an image also ends the name of the cache entry that it was made from.
_DOCKERFILE_IMAGES = "fullbench-own"


def clear(api: engine.Api) -> None:
    ours = {"label": f"{engine.OWNER}={engine.owner()}"}
    for container in api.containers(all=True, filters=ours):
        # One that someone else made from our image has the image's labels, and so no folder.
        scratch = container["Labels"].get(containers.SCRATCH)
        if scratch and not caches.is_scratch_in_use(caches.folder("scratch") / scratch):
            containers.remove(api, container["Id"])
    # The engine refuses to remove one that is in use.
    for volume in api.volumes(filters=ours)["Volumes"] or ():
        if not volumes.is_current(volume["Name"], volume["Labels"]):
            with suppress(APIError):
                api.remove_volume(volume["Name"])
                volumes.forget(volume["Labels"])
    for image in api.images(filters={**ours, "reference": _DOCKERFILE_IMAGES}):
        for tag in image["RepoTags"] or ():
            if not any(caches.folder("images").glob(f"own-*-{tag.partition(':')[2]}/")):
                with suppress(APIError):
                    api.remove_image(tag)
    for image in api.images(quiet=True, filters={**ours, "dangling": True}):
        with suppress(APIError):
            api.remove_image(image)
