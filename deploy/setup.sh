#!/bin/sh
# Installs what `make run` ("run") or `make test` ("dev") needs, and does nothing when all is in place.
# With "compose", it only prepares this host for the worker of compose.yaml.
set -eu
cd "$(dirname "$0")/.."
mode=${1:-run}
python=${PYTHON:-python3}
packages=""

say() { printf '%s\n' "$*" >&2; }
fail() { say "$*"; exit 1; }
has() { command -v "$1" >/dev/null 2>&1; }
want() { packages="$packages $*"; }
is() { [ -r /etc/os-release ] && grep -Eq "^ID(_LIKE)?=.*$1" /etc/os-release; }

as_root() {
    if [ "$(id -u)" = 0 ]; then
        "$@"
    elif has sudo; then
        sudo "$@"
    else
        fail "That needs root, and sudo is not installed. As root, run: $*"
    fi
}

# On a Mac, when asked to, or where an engine answers and we have no way to set bubblewrap up.
uses_docker() {
    [ "$(uname -s)" = Linux ] || return 0
    [ "$mode" = run ] || return 1
    case $(printf %s "${FULLBENCH_SANDBOX:-}" | tr A-Z a-z) in *docker*) return 0 ;; *bubblewrap*) return 1 ;; esac
    [ "$(id -u)" != 0 ] && ! sudo -n true 2>/dev/null && docker info >/dev/null 2>&1
}

find_missing_packages() {
    "$python" -c 'import ensurepip' 2>/dev/null ||
        want "$("$python" -c 'import sys; print("python%d.%d-venv" % sys.version_info[:2])')"
    has git || want git
    [ "$sandbox" = bubblewrap ] || return 0
    has bwrap || want bubblewrap
    has mmdebstrap || want mmdebstrap
    has setpriv || want util-linux
    "$python" -c 'import ctypes; ctypes.CDLL("libseccomp.so.2")' 2>/dev/null || want libseccomp2
    [ -e /etc/ssl/certs/ca-certificates.crt ] || want ca-certificates
    [ -e /usr/share/keyrings/debian-archive-keyring.gpg ] || want debian-archive-keyring
    [ "$mode" = dev ] || return 0
    ls /usr/lib/postgresql/*/bin/initdb >/dev/null 2>&1 || has initdb || want postgresql
    has ip || want iproute2
    has wrk || want wrk
    has systemd-analyze || want systemd
    # Ubuntu has Chromium only as a snap, so there Playwright fetches its own.
    has chromium || is ubuntu || want chromium
    has dockerd || ! is debian || dpkg -s libseccomp2 libdevmapper1.02.1 >/dev/null 2>&1 ||
        want libseccomp2 libdevmapper1.02.1
}

install_packages() {
    [ -n "$packages" ] || return 0
    [ "$(uname -s)" != Darwin ] || fail "Fullbench needs git, and a Python with venv. Try: brew install git python"
    is debian || fail "Fullbench needs these, by their Debian names:$packages
Install them with this system's package manager, then run make again."
    say "Installing system packages with apt-get:$packages"
    as_root apt-get update -qq >&2
    # shellcheck disable=SC2086
    as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $packages >&2
}

# Ubuntu 24.04 and later let a program use user namespaces only if an AppArmor profile says so.
restricts_user_namespaces() {
    [ "$(cat /proc/sys/kernel/apparmor_restrict_unprivileged_userns 2>/dev/null)" = 1 ]
}

allow_user_namespaces() {
    restricts_user_namespaces || return 0
    [ ! -e /etc/apparmor.d/fullbench-bwrap ] || return 0
    if [ "$(id -u)" != 0 ] && bwrap --unshare-all --ro-bind / / true 2>/dev/null; then return 0; fi
    install_apparmor_profile
}

install_apparmor_profile() {
    say "Installing the AppArmor profile /etc/apparmor.d/fullbench-bwrap, which lets bubblewrap make sandboxes."
    as_root install -m 644 deploy/bwrap.apparmor /etc/apparmor.d/fullbench-bwrap
    as_root apparmor_parser -r /etc/apparmor.d/fullbench-bwrap
}

# A container with `apparmor=unconfined` has no profile, and so is restricted like any other process.
prepare_for_compose() {
    [ -e deploy/.env ] || fail "First copy fullbench.env.example to .env, and fill it in."
    restricts_user_namespaces || return 0
    install_apparmor_profile
    grep -q '^WORKER_APPARMOR_PROFILE=' deploy/.env || printf '\nWORKER_APPARMOR_PROFILE=fullbench-bwrap\n' >>deploy/.env
}

make_environment() {
    requirements=deploy/requirements.txt
    [ "$mode" = run ] || requirements=deploy/requirements-dev.txt
    wanted=$({ pwd; cat pyproject.toml "$requirements"; } | cksum)
    [ "$(cat ".venv/.installed-$mode" 2>/dev/null)" != "$wanted" ] || return 0
    say "Installing Fullbench and its pinned dependencies into .venv"
    [ -x .venv/bin/pip ] || "$python" -m venv .venv
    .venv/bin/python -m pip install -q --disable-pip-version-check --require-hashes -r "$requirements" >&2
    .venv/bin/python -m pip install -q --disable-pip-version-check --no-deps -e . >&2
    if [ "$mode" = dev ] && ! has chromium; then
        say "Installing Chromium and its system libraries through Playwright"
        .venv/bin/playwright install --with-deps chromium >&2
    fi
    printf '%s\n' "$wanted" >".venv/.installed-$mode"
}

# The tests start an engine and a registry of their own. Installed, these packages would start services.
unpack_docker() {
    [ ! -d .venv/docker ] && is debian || return 0
    say "Unpacking a Docker engine and a registry into .venv/docker, for the tests"
    rm -rf .venv/docker.new && mkdir .venv/docker.new
    (
        cd .venv/docker.new
        fetch() { apt-get download -qq -o APT::Sandbox::User=root docker.io containerd runc docker-registry >&2; }
        fetch 2>/dev/null || { as_root apt-get update -qq >&2 && fetch; }
        for package in *.deb; do dpkg -x "$package" . && rm "$package"; done
    )
    mv .venv/docker.new .venv/docker
}

if [ "$mode" = compose ]; then
    prepare_for_compose
    exit
fi
"$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null ||
    fail "Fullbench needs Python 3.11 or later. Install it, or name it: make PYTHON=python3.12 run"
if uses_docker; then sandbox=docker; else sandbox=bubblewrap; fi
find_missing_packages
install_packages
[ "$sandbox" = docker ] || allow_user_namespaces
make_environment
# Where Python may not write bytecode, every command would compile the sources again. Python itself reports a bad file.
.venv/bin/python -m compileall -qq benchmarks fullbench mining moderation publishing sandboxes || true
[ "$mode" = run ] || unpack_docker
