#!/bin/sh
# dist.sh VERSION OS/ARCH...: build dist/platen-VERSION-OS-ARCH.tar.gz for each, and their checksums.
set -eu
cd "$(dirname "$0")/.."
version=${1:?usage: dist.sh VERSION OS/ARCH...}
shift

stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
mkdir -p dist

for platform; do
	export CGO_ENABLED=0 GOOS="${platform%/*}" GOARCH="${platform#*/}"
	name=platen-$version-$GOOS-$GOARCH
	root=$stage/$name
	echo "Building dist/$name.tar.gz"
	go build -trimpath -ldflags "-s -w -X github.com/platen-ingress/platen/internal/version.release=$version" -o "$root/" ./cmd/...
	cp -R LICENSE README.md docs examples "$root/"

	# The binaries hold other people's code, whose licences go with it.
	{
		go list -deps -f '{{with .Module}}{{if not .Main}}{{.Path}} {{.Dir}}{{end}}{{end}}' ./cmd/... | sort -u | while read -r module dir; do
			for file in "$dir"/LICEN[CS]E* "$dir"/COPYING* "$dir"/NOTICE*; do
				[ ! -f "$file" ] || { printf '==== %s ====\n\n' "$module" && cat "$file" && echo; }
			done
		done
		cat internal/playground/page/codemirror/LICENSES.txt
	} >"$root/THIRD-PARTY-LICENSES.txt"

	tar -C "$stage" -czf "dist/$name.tar.gz" "$name"
done

cd dist
$(command -v sha256sum || echo shasum -a 256) "platen-$version"-*.tar.gz >"platen-$version.sha256"
