#!/bin/sh
# Runs go, after filling an empty build cache with links to what is already compiled in the read-only layers.
# Go deletes old entries unless trim.txt says that it did so today, and the layers' files may be old.
: "${GOCACHE:=$HOME/.cache/go-build}"
if [ "$GOCACHE" != off ] && [ ! -e "$GOCACHE/trim.txt" ] && mkdir -p "$GOCACHE"; then
    for layer in /opt/project /opt/env /opt/go-nocgo; do
        # The entries are in folders such as 3f. A layer's own trim.txt is left out: go fails if it cannot update that.
        cp -Rsn --no-preserve=mode "$layer"/build-cache/?? "$GOCACHE" 2>/dev/null
    done
    date +%s >"$GOCACHE/trim.txt"
fi
exec /opt/env/goroot/bin/go "$@"
