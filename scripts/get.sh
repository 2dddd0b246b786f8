#!/bin/sh
# Get the programs that Platen and its tests run. What is there already is kept.
#
#   get.sh haproxy            any HAProxy, on PATH
#   get.sh haproxy-versions   2.6, 3.0 and, where Debian has them, 3.2 and 3.4
#   get.sh kubernetes         etcd, the API server, the controller manager, kubectl, Helm
#   get.sh chromium           a headless browser, for the playground's test
#   get.sh lint               golangci-lint
#
# Debian's packages are installed with apt; all else goes into $PLATEN_CACHE.
set -eu

KUBERNETES=1.34.3
GOLANGCI_LINT=2.12.2
HELM=4.3.2
SETUP_ENVTEST=0.25.3

here=$(dirname "$0")
cache=${PLATEN_CACHE:?set PLATEN_CACHE, or run this through make}
mkdir -p "$cache/bin"
# Tools are built the plain way, whatever the tests are built with.
unset GOFLAGS

say() { echo "get.sh: $*" >&2; }
have() { command -v "$1" >/dev/null 2>&1; }

# Tests skip what they cannot run, except in CI.
missing() {
	say "$*"
	[ -z "${CI:-}" ] || exit 1
}

apt_install() {
	have apt-get || return 1
	sudo=
	[ "$(id -u)" -eq 0 ] || sudo=sudo
	say "installing $* with apt"
	$sudo apt-get -qq update >&2 &&
		$sudo env DEBIAN_FRONTEND=noninteractive apt-get -qq install -y --no-install-recommends "$@" >&2
}

get_haproxy() {
	have haproxy || apt_install haproxy || {
		say "HAProxy 2.6 or later is needed on PATH. Install it with your system's package manager:"
		say "  apt install haproxy | dnf install haproxy | apk add haproxy | brew install haproxy"
		exit 1
	}
}

is_haproxy() { "$1" -v 2>/dev/null | grep -q "^HAProxy version $2[.-]"; }

# unpack VERSION SUITE. A suite that has moved on to another version is of no use.
unpack() {
	dir=$cache/haproxy-$1
	if is_haproxy haproxy "$1" || is_haproxy "$dir/bin/haproxy" "$1"; then
		return
	fi
	say "unpacking HAProxy $1 from Debian $2"
	rm -rf "$dir"
	if have apt-get && "$here/unpack-haproxy.sh" "$2" "$dir" >/dev/null && is_haproxy "$dir/bin/haproxy" "$1"; then
		return
	fi
	rm -rf "$dir"
	return 1
}

get_haproxy_versions() {
	get_haproxy
	unpack 2.6 bookworm || missing "HAProxy 2.6 could not be fetched"
	unpack 3.0 trixie || missing "HAProxy 3.0 could not be fetched"
	unpack 3.2 forky || say "going on without HAProxy 3.2"
	unpack 3.4 experimental || say "going on without HAProxy 3.4"
}

get_kubernetes() {
	dir=$cache/kubernetes
	if [ -x "$dir/bin/etcd" ] && [ -x "$dir/bin/kube-apiserver" ] && [ -x "$dir/bin/helm" ]; then
		return
	fi
	say "installing Kubernetes $KUBERNETES in $dir"
	rm -rf "$dir"
	if have micromamba; then
		micromamba create -y -q -p "$dir" --override-channels -c conda-forge \
			"kubernetes-server=$KUBERNETES" "kubernetes-client=$KUBERNETES" etcd kubernetes-helm >&2 ||
			missing "micromamba could not install Kubernetes"
	elif assets=$(go run "sigs.k8s.io/controller-runtime/tools/setup-envtest@v$SETUP_ENVTEST" \
		use "${KUBERNETES%.*}.x" --bin-dir "$cache/envtest" -p path); then
		mkdir -p "$dir/bin"
		ln -s "$assets"/* "$dir/bin/"
		GOBIN=$dir/bin go install "helm.sh/helm/v4/cmd/helm@v$HELM"
		say "setup-envtest has no kube-controller-manager; the tests that need one need micromamba"
	else
		missing "neither micromamba nor setup-envtest could supply Kubernetes"
	fi
}

get_chromium() {
	have chromium-headless-shell || have chromium || have google-chrome || apt_install chromium-headless-shell fonts-dejavu-core ||
		missing "Chromium could not be installed"
}

get_lint() {
	dir=$cache/golangci-lint-$GOLANGCI_LINT
	if [ ! -x "$dir/bin/golangci-lint" ]; then
		say "installing golangci-lint $GOLANGCI_LINT"
		rm -rf "$dir"
		if have micromamba; then
			micromamba create -y -q -p "$dir" --override-channels -c conda-forge "golangci-lint=$GOLANGCI_LINT" >&2
		else
			CGO_ENABLED=0 GOBIN=$dir/bin go install -gcflags=all=-dwarf=false -ldflags=-s \
				"github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$GOLANGCI_LINT"
		fi
	fi
	ln -sf "$dir/bin/golangci-lint" "$cache/bin/"
}

for what; do
	case $what in
	haproxy | haproxy-versions | kubernetes | chromium | lint) "get_$(echo "$what" | tr - _)" ;;
	*) say "cannot get \"$what\"; see the top of $0" && exit 2 ;;
	esac
done
