#!/bin/sh
# Run through a link: waits while "pause" exists beside the link, then runs "real".
dir=${0%/*}
while [ -e "$dir/pause" ]; do sleep 0.01; done
exec "$dir/real" "$@"
