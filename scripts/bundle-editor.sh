#!/bin/sh
# Make the playground's copy of CodeMirror again, with its licences. It needs npm.
# The result is committed, so that building Platen needs only Go.
set -eu
cd "$(dirname "$0")/../internal/playground/editor"
out=../page/codemirror
mkdir -p "$out"

npm ci --ignore-scripts --no-audit --no-fund
node_modules/.bin/esbuild exports.js --bundle --minify --format=esm --target=es2022 --metafile=node_modules/inputs.json \
	--banner:js='/* CodeMirror, bundled by scripts/bundle-editor.sh. See LICENSES.txt. */' --outfile="$out/codemirror.js"

grep -oE 'node_modules/(@[^/]+/)?[^/]+' node_modules/inputs.json | LC_ALL=C sort -u | while read -r package; do
	node -p "const p = require('./$package/package.json'); '==== ' + p.name + ' ' + p.version + ' ====\n'"
	cat "$package"/LICENSE*
	echo
done >"$out/LICENSES.txt"
rm -rf node_modules
