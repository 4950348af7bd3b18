"""The Docker backend, which makes each sandbox a container with no network.

The engine may be on another machine, so no host path is ever mounted: files and connections travel over the
container's standard streams. Start with `backend`. `containers` starts a container, whose first process is keeper.pl,
and `link` is our end of the stream to it. `engine_images` and `volumes` put images and large layers into the engine,
and `cleanup` removes them. `engine` connects to it. This package does not import `bubblewrap/`.
"""
