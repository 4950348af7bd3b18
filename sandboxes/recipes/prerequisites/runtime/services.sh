# Defines the functions that start a service. Each service's own script defines `create` and `start`.
#
# Nothing that an earlier command did may keep a service from starting. So its data is always made afresh, from what
# the project's set-up saved, or else from nothing.
cd /
umask 077
if [ -e "$RUN_DIR" ] || [ -L "$RUN_DIR" ]; then
    [ -L "$RUN_DIR" ] || chmod -R u+rwX "$RUN_DIR"
    rm -rf "$RUN_DIR"
fi
mkdir "$RUN_DIR"

has_ipv6_loopback() {
    grep -qs '^0\{31\}1 ' /proc/net/if_inet6
}

# Runs a command until it succeeds, for as long as the process $1 lives and up to about a minute.
wait_for() {
    server=$1 tries=0
    shift
    until "$@" >/dev/null 2>&1; do
        tries=$((tries + 1))
        grep -qs '^State:[[:space:]]*[^ZX[:space:]]' "/proc/$server/status" || return 1
        [ $tries -lt 1200 ] || return 1
        sleep 0.05
    done
}

launch() {
    data=$RUN_DIR/$name
    pid_file=$RUN_DIR/$name.pid
    trap 'echo "$name did not start." >&3; tail -n 20 "$RUN_DIR/$name.log" >&3' EXIT
    exec 3>&2 >"$RUN_DIR/$name.log" 2>&1
    if [ -d "$SAVED_DIR/$name" ]; then
        cp -R "$SAVED_DIR/$name" "$data"
        chmod -R u+rwX "$data"
    else
        create
    fi
    start 3>&- || exit 1
    trap - EXIT
}
