# The -exec program of `go test`: sh test_exec.sh FOLDER BINARY FLAG…
# It asks exec_server.py to run the test binary, and then waits until the server closes this process's named pipe.
mkfifo "$1/$$" || exit
echo $$ >"$1/requests"
read -r _ <"$1/$$"
exit 0
