#!/bin/sh
# Serve examples/quickstart and its demo backends until interrupted.
set -eu
cd "$(dirname "$0")/.."

echo "Building platen and the demo backends..."
go build -o bin/ ./cmd/platen ./examples/quickstart/backends

backends='' serve=''
# shellcheck disable=SC2086 # either may still be empty
trap 'kill $backends $serve 2>/dev/null || true; wait' EXIT
trap 'exit 0' HUP INT TERM

bin/backends &
backends=$!
bin/platen serve -f examples/quickstart &
serve=$!

while command -v curl >/dev/null && ! curl -fs --noproxy '*' -m 1 -o /dev/null http://127.0.0.1:8404/readyz; do
	# Whichever has stopped has said why.
	kill -0 "$serve" 2>/dev/null && kill -0 "$backends" 2>/dev/null || exit 1
	sleep 0.2
done

cat <<'TEXT'

Platen is serving examples/quickstart. In another terminal, try:

  curl -H 'Host: shop.test' http://127.0.0.1:8080/
  curl -H 'Host: shop.test' http://127.0.0.1:8080/api/orders
  curl -k --resolve shop.test:8443:127.0.0.1 https://shop.test:8443/

Edit, add or delete a file in examples/quickstart, and the traffic follows.
Ctrl-C stops it.

TEXT
wait "$serve"
