"""Writes an exported task's Dockerfile, which builds the environment as a sandbox does and holds only the base tree."""

import json
import re
import shlex

from benchmarks.exchange.task_files import File, Files
from sandboxes import images
from sandboxes.builds import bundles, dockerfiles, toolchains
from sandboxes.harness import Environment, Harness
from sandboxes.protocol import DEFAULT_PATH, FILES_DIR, UID

_EXTRA_PACKAGES = ("bash", "bzip2", "ca-certificates", "curl", "git", "python3")
_MICROMAMBA_SCRIPT = """
case $(uname -m) in
x86_64) folder=linux-64 hash=8761c382127e6363bd9e0a2451aa3ef90d071a79133f736e2f759a3bf13040dd ;;
*) folder=linux-aarch64 hash=e705ffeed90ce0659eb546e4b1e1028c9eaf0bc9cc854867b19ac5ce0ba5852f ;;
esac
mkdir /tmp/mamba; cd /tmp/mamba
curl -fsSL --retry 3 -o mamba.tar.bz2 https://conda.anaconda.org/conda-forge/$folder/micromamba-2.9.0-0.tar.bz2
echo "$hash  mamba.tar.bz2" | sha256sum -c --quiet
tar -xjf mamba.tar.bz2 bin/micromamba
export MAMBA_ROOT_PREFIX=/tmp/mamba/root MAMBA_ADD_PIP_AS_PYTHON_DEPENDENCY=false MAMBA_SSL_VERIFY=${SSL_CERT_FILE:-}
"""
_FOLDERS_SCRIPT = f"""
id -u {UID} >/dev/null 2>&1 || useradd -m -u {UID} -s /bin/bash agent
mkdir -p /work /out /opt/env /opt/builder /opt/project /opt/base
[ -e /testbed ] || ln -s /work /testbed
git config --system safe.directory '*'
"""
# The container goes on if a service does not start, since the verifier starts the services again for itself.
_ENTRY_POINT_SCRIPT = f"""
as_agent=
[ "$(id -u)" != 0 ] || as_agent="setpriv --reuid={UID} --regid={UID} --clear-groups"
$as_agent env -i PATH={DEFAULT_PATH} LANG=C.UTF-8 sh -e /opt/services/start.sh </dev/null
exec "$@"
"""
_SERVICE_LINES = (
    "COPY services/ /opt/services/",
    "RUN chmod -R a+rX /opt/services",
    'ENTRYPOINT ["/bin/sh", "/opt/services/entry-point.sh"]',
    'CMD ["bash"]',
)


def image_files(harness: Harness, variables: dict[str, str]) -> Files:
    """Returns an exported task's Dockerfile and build context, without the `task/` folder that is specific to the task.

    Tasks that have the same environment therefore share the Docker layers that build it.
    """
    environment = harness.environment
    all_toolchains = environment.toolchains + environment.build_toolchains
    path = ":".join([*(f"{toolchains.mount_point(toolchain)}/bin" for toolchain in all_toolchains), DEFAULT_PATH])
    # What only building needs may bundle a later copy of the project, so an agent must not read it.
    build_only = ["/opt/builder", *map(toolchains.mount_point, environment.build_toolchains)]
    hide_build_tools = "" if harness.agent_builds else "".join(f" && chmod 700 {folder}" for folder in build_only)
    # A project's own commands may name a service's package as a toolchain too. The service's version is used.
    service_toolchains = harness.services.toolchains if harness.services else ()
    installed = tuple({toolchains.mount_point(name): name for name in all_toolchains + service_toolchains}.values())
    scripts = {
        "toolchains.sh": _FOLDERS_SCRIPT + (_install_toolchains_script(installed) if installed else ""),
        "install.sh": f"export PATH={path} HOME=/tmp/home; mkdir $HOME; cd /work\n{environment.script}\n",
    }
    lines = [
        *_base_image_lines(environment),
        "COPY toolchains.sh /tmp/",
        "RUN sh -e /tmp/toolchains.sh && rm -rf /tmp/mamba /tmp/toolchains.sh",
        f"COPY lock/ {FILES_DIR}/",
        "COPY install.sh /tmp/",
        f"RUN sh -e /tmp/install.sh && chmod -R a+rX /opt && find /tmp /work {FILES_DIR} -mindepth 1 -delete",
        "COPY task/ /tmp/task/",
        f"RUN cp -R /tmp/task/files/. {FILES_DIR} && chmod -R a+rX {FILES_DIR} \\",
        "    && /usr/bin/python3 -I /tmp/task/verifier.py set-up \\",
        f"    && find /tmp {FILES_DIR} -mindepth 1 -delete{hide_build_tools}",
        *(f"ENV {name}={_quote_env_value(value)}" for name, value in variables.items() if name not in ("HOME", "USER")),
        "WORKDIR /work",
    ]
    if harness.services:
        scripts |= {"services/start.sh": harness.services.start, "services/entry-point.sh": _ENTRY_POINT_SCRIPT}
        lines += _SERVICE_LINES
    texts = {"Dockerfile": "\n".join(lines) + "\n", **scripts, "lock/.keep": ""}
    texts |= {f"lock/{name}": content for name, content in environment.lock.items()}
    return {name: File(content.encode()) for name, content in texts.items()}


def _base_image_lines(environment: Environment) -> list[str]:
    """Returns the first lines of an exported task's Dockerfile, which set up the base image and install apt packages.

    The base image is built from the environment's Dockerfile if there is such a file, and is otherwise Debian.
    """
    image = environment.image_definition
    packages = " ".join(sorted({*image.packages, *_EXTRA_PACKAGES}))
    install = "RUN apt-get -qq update && DEBIAN_FRONTEND=noninteractive apt-get -qq install --no-install-recommends"
    install += f" \\\n    {packages} \\\n    && rm -rf /var/lib/apt/lists/*"
    if not environment.dockerfile:
        return [f"FROM debian:{images.BASE_IMAGE.suite}-slim", install]
    dockerfile = dockerfiles.parse_dockerfile(environment.dockerfile)
    unpack = f"RUN mkdir -p {dockerfiles.CONTEXT_DIR} && cd {dockerfiles.CONTEXT_DIR} && {bundles.UNPACK_SCRIPT}"
    lines = [f"FROM {dockerfile.base}", "USER root", f"COPY lock/ {FILES_DIR}/", unpack]
    for _, keyword, text in dockerfile.instructions:
        if keyword in ("ARG", "ENV"):
            dockerfile.assign(keyword, text)
        if keyword in ("COPY", "ADD"):
            lines.append(f"RUN {json.dumps(dockerfile.copy_command(text))}")
        else:
            lines.append(f"{keyword} {text}")
    return [*lines, f"RUN {bundles.REMOVE_SCRIPT} && chmod a+rx /root", install]


def _install_toolchains_script(all_toolchains: tuple[str, ...]) -> str:
    create = "/tmp/mamba/bin/micromamba create -q -y --override-channels -c conda-forge"
    steps = [_MICROMAMBA_SCRIPT]
    for toolchain in all_toolchains:
        folder = toolchains.mount_point(toolchain)
        post_install = toolchains.POST_INSTALL_SCRIPTS.get(folder, "")
        steps.append(f"{create} -p {folder} {shlex.quote(toolchain)}")
        steps.append(f"(cd {folder}; rm -rf share/man share/doc\n{post_install}\n)")
    return "\n".join(steps) + "\n"


def _quote_env_value(value: str) -> str:
    escaped = re.sub(r'[\\"$]', r"\\\g<0>", value.replace("\n", " "))
    return f'"{escaped}"'
