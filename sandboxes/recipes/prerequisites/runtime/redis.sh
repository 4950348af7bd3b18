bin=/opt/redis-server/bin

create() {
    mkdir "$data"
}

answers() {
    env ${password:+"REDISCLI_AUTH=$password"} $bin/redis-cli -p "$port" ping | grep -q PONG
}

start() {
    # With any rule for saving, Redis saves its data as it stops.
    $bin/redis-server --port "$port" --bind 127.0.0.1 -::1 --dir "$data" --pidfile "$pid_file" --save 86400 1 \
        ${password:+--requirepass "$password"} &
    wait_for $! answers
}
