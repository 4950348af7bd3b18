bin=/opt/postgresql/bin

create() {
    # With no password in the settings, any password is accepted.
    method=trust
    [ -z "$password" ] || method=md5
    printf '%s\n' "${password:-none}" >"$data.password"
    $bin/initdb -D "$data" -U "$user" --pwfile="$data.password" --auth-local=trust --auth-host=$method \
        --encoding=UTF8 --locale=C.UTF-8 --wal-segsize=1 --no-sync
    if [ "$database" != postgres ]; then
        echo "CREATE DATABASE \"$database\"" | $bin/postgres --single -F -D "$data" -c exit_on_error=on postgres
    fi
}

start() {
    rm -rf "/dev/shm/.s.PGSQL.$port" "/dev/shm/.s.PGSQL.$port.lock"
    # An exported task's container may have little room in /dev/shm, so shared memory is mapped from the data folder.
    $bin/postgres -D "$data" -p "$port" -h localhost -k /dev/shm -F -c external_pid_file="$pid_file" \
        -c full_page_writes=off -c shared_buffers=32MB -c max_wal_size=128MB -c dynamic_shared_memory_type=mmap &
    wait_for $! $bin/pg_isready -h 127.0.0.1 -p "$port" -U "$user" -d postgres
}
