#!/bin/sh
# Runs Cargo offline. First it fills an empty target folder with the environment's compiled dependencies.

# `cargo +stable` is rustup's syntax, and there is only one toolchain here.
case ${1:-} in +*) shift ;; esac

if [ "${CARGO_TARGET_DIR:-}" = /work/target ] && [ -d /opt/env/target/debug ]; then
    (
        flock 9
        [ ! -d /work/target/debug ] || exit
        mkdir -p /work/target
        cp -R --reflink=auto /opt/env/target/. /work/target
        chmod -R u+w /work/target
        # Cargo compiles a crate again if anything that it depends on is newer.
        touch /work/target
        find /work/target -mindepth 1 -exec touch -h -r /work/target {} +
    ) 9</opt/env/bin/cargo
fi
# Settings on the command line outrank the project's own, which may name a registry mirror.
exec /opt/rust/bin/cargo --config /opt/env/cargo/home/config.toml "$@"
