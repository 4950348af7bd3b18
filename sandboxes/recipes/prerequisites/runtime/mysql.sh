# The sizes are small because the data is copied for every run of the tests.
server="/opt/mysql-server/bin/mysqld --no-defaults --basedir=/opt/mysql-server --skip-log-bin --performance-schema=OFF
    --innodb-use-native-aio=OFF --innodb-doublewrite=OFF --innodb-flush-log-at-trx-commit=0 --innodb-flush-method=nosync
    --innodb-buffer-pool-size=64M --loose-innodb-redo-log-capacity=8M --secure-file-priv="

create() {
    quoted=$(printf %s "$password" | sed "s/[\\\\']/&&/g")
    {
        printf '%s\n' "CREATE DATABASE IF NOT EXISTS \`$database\`;"
        for account in "root@localhost" "root@'%'" "'$user'@'%'"; do
            printf '%s\n' "CREATE USER IF NOT EXISTS $account;" "ALTER USER $account IDENTIFIED BY '$quoted';" \
                "GRANT ALL ON *.* TO $account WITH GRANT OPTION;"
        done
    } >"$data.sql"
    $server --initialize-insecure --datadir="$data" --init-file="$data.sql"
}

start() {
    rm -rf /dev/shm/mysql.sock /dev/shm/mysql.sock.lock
    addresses=127.0.0.1
    if has_ipv6_loopback; then addresses=127.0.0.1,::1; fi
    $server --datadir="$data" --port="$port" --bind-address=$addresses --socket=/dev/shm/mysql.sock \
        --pid-file="$pid_file" --loose-mysqlx=OFF &
    wait_for $! /opt/mysql-client/bin/mysqladmin --no-defaults --socket=/dev/shm/mysql.sock ping
}
