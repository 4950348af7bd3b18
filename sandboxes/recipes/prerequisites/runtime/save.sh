# Stops the services, and keeps their data for the tests and the agent. Each server removes its pid file as it ends.
for pid_file in "$RUN_DIR"/*.pid; do
    [ -f "$pid_file" ] || continue
    # PostgreSQL takes TERM as a request to wait for its clients.
    case $pid_file in
    */postgresql.pid) kill -INT "$(cat "$pid_file")" ;;
    *) kill -TERM "$(cat "$pid_file")" ;;
    esac
done
while ls "$RUN_DIR"/*.pid >/dev/null 2>&1; do sleep 0.05; done
rm -rf "$SAVED_DIR"
mkdir "$SAVED_DIR"
for data in "$RUN_DIR"/*/; do cp -R "${data%/}" "$SAVED_DIR"; done
chmod -R a+rX "$SAVED_DIR"
