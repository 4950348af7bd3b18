"""An exported task's Dockerfile. It builds the environment as a sandbox's is built, and holds the base tree alone."""

import json
import shlex

from benchmarks.exchange.task_files import File, Files
from sandboxes import images
from sandboxes.builds import bundles, dockerfiles, toolchains
from sandboxes.harness import Environment, Harness
from sandboxes.protocol import DEFAULT_PATH, FILES_DIR, UID

_TOOLS = ("bash", "bzip2", "ca-certificates", "curl", "git", "python3")
_MICROMAMBA = """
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
_PLACES = f"""
id -u {UID} >/dev/null 2>&1 || useradd -m -u {UID} -s /bin/bash agent
mkdir -p /work /out /opt/env /opt/builder /opt/project /opt/base
[ -e /testbed ] || ln -s /work /testbed
git config --system safe.directory '*'
"""


def context(harness: Harness, variables: dict[str, str]) -> Files:
    """The build's context, less one task's own `task/`. Tasks with one environment share its layers."""
    environment = harness.environment
    every = environment.toolchains + environment.build_toolchains
    path = ":".join([*(f"{toolchains.place_of(each)}/bin" for each in every), DEFAULT_PATH])
    # What only building needs may bundle a later copy of the project.
    hidden = [] if harness.agent_builds else ["/opt/builder", *map(toolchains.place_of, environment.build_toolchains)]
    scripts = {
        "toolchains.sh": _PLACES + (_installing(every) if every else ""),
        "install.sh": f"export PATH={path} HOME=/tmp/home; mkdir $HOME; cd /work\n{environment.script}\n",
    }
    lines = [
        *_base(environment),
        "COPY toolchains.sh /tmp/",
        "RUN sh -e /tmp/toolchains.sh && rm -rf /tmp/mamba /tmp/toolchains.sh",
        f"COPY lock/ {FILES_DIR}/",
        "COPY install.sh /tmp/",
        f"RUN sh -e /tmp/install.sh && chmod -R a+rX /opt && find /tmp /work {FILES_DIR} -mindepth 1 -delete",
        "COPY task/ /tmp/task/",
        f"RUN cp -R /tmp/task/files/. {FILES_DIR} && chmod -R a+rX {FILES_DIR} \\",
        "    && /usr/bin/python3 -I /tmp/task/verifier.py set-up \\",
        f"    && find /tmp {FILES_DIR} -mindepth 1 -delete{''.join(f' && chmod 700 {place}' for place in hidden)}",
        *(f"ENV {name}={_quoted(value)}" for name, value in variables.items() if name not in ("HOME", "USER")),
        "WORKDIR /work",
    ]
    texts = {"Dockerfile": "\n".join(lines) + "\n", **scripts, "lock/.keep": ""}
    texts |= {f"lock/{name}": content for name, content in environment.lock.items()}
    return {name: File(content.encode()) for name, content in texts.items()}


def _base(environment: Environment) -> list[str]:
    image = environment.image_definition
    packages = " ".join(sorted({*image.packages, *_TOOLS}))
    install = "RUN apt-get -qq update && DEBIAN_FRONTEND=noninteractive apt-get -qq install --no-install-recommends"
    install += f" \\\n    {packages} \\\n    && rm -rf /var/lib/apt/lists/*"
    if not environment.dockerfile:
        return [f"FROM debian:{images.BASE_IMAGE.suite}-slim", install]
    own = dockerfiles.parse_dockerfile(environment.dockerfile)
    unpack = f"RUN mkdir -p {dockerfiles.CONTEXT} && cd {dockerfiles.CONTEXT} && {bundles.UNPACK_SCRIPT}"
    lines = [f"FROM {own.base}", "USER root", f"COPY lock/ {FILES_DIR}/", unpack]
    for _, word, rest in own.instructions:
        if word in ("ARG", "ENV"):
            own.set(word, rest)
        lines.append(f"RUN {json.dumps(own.copying(rest))}" if word in ("COPY", "ADD") else f"{word} {rest}")
    return [*lines, f"RUN {bundles.REMOVE_SCRIPT} && chmod a+rx /root", install]


def _installing(every: tuple[str, ...]) -> str:
    steps = [_MICROMAMBA]
    for each in every:
        place = toolchains.place_of(each)
        steps.append(
            f"/tmp/mamba/bin/micromamba create -q -y --override-channels -c conda-forge -p {place} {shlex.quote(each)}"
        )
        steps.append(f"(cd {place}; rm -rf share/man share/doc\n{toolchains.FINISHING.get(place, '')}\n)")
    return "\n".join(steps) + "\n"


def _quoted(value: str) -> str:
    return '"' + "".join("\\" * (char in '\\"$') + char for char in value.replace("\n", " ")) + '"'
