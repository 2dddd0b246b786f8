# `make help` lists the targets. More of them are in mk/.

USER_CACHE := $(if $(filter Darwin,$(shell uname)),$(HOME)/Library/Caches,$(or $(XDG_CACHE_HOME),$(HOME)/.cache))
export PLATEN_CACHE ?= $(USER_CACHE)/platen
# Debian puts haproxy and ip in sbin, which is not on a plain user's PATH.
export PATH := $(PATH):/usr/sbin:/sbin

MODULES := . e2e
# The checks build with -race, as most tests do, so that Kubernetes' packages are compiled once.
RACE := GOFLAGS="-race $(GOFLAGS)"

# $(call each-module,COMMAND) runs COMMAND in every module, and stops at a failure.
each-module = @set -e; for module in $(MODULES); do echo "== $$module: $(1)"; (cd $$module && $(RACE) $(1)); done

.DEFAULT_GOAL := help
.NOTPARALLEL:
.PHONY: help build run test tools lint check-generated test-go generate promises

help: ## List the targets
	@grep -hE '^[a-z0-9-]+:.* ## ' $(MAKEFILE_LIST) | sed -E 's/:.* ## /\t/' | expand -t 20

build: ## Build the binaries into bin/
	go build -o bin/ ./cmd/...

run: ## Serve examples/quickstart with demo backends, until Ctrl-C
	@scripts/get.sh haproxy
	@scripts/quickstart.sh

test: tools lint check-generated test-go ## Get what the tests need, then run every check and test

tools: ## Get HAProxy, Kubernetes, Chromium and golangci-lint, if they are missing
	@scripts/get.sh haproxy-versions kubernetes chromium lint

# The compiler and the linters spend much of their time collecting garbage.
lint check-generated: export GOGC ?= 250

lint: ## Run gofmt, go build, go vet and golangci-lint
	@scripts/get.sh lint
	@unformatted=$$(gofmt -l .) && test -z "$$unformatted" || { echo "gofmt would change: $$unformatted"; exit 1; }
	$(call each-module,go build ./...)
	$(call each-module,go vet ./...)
	$(call each-module,$(PLATEN_CACHE)/bin/golangci-lint run --config $(CURDIR)/.golangci.yml)

# The race detector makes the template engines ten times slower, and most of
# their tests have one goroutine. It is kept for those that have more.
ENGINES := ./templating/... ./libraries/...
CONCURRENT := TestPreviewsRunBesideRenders|TestRendersShareNothing|TestDeadlineEndsARender
GO_TEST := go test -count=1 -vet=off -timeout 20m

# The scenarios on the rig mostly wait, so they run beside the other tests.
test-go: ## Run all tests, with the race detector where there is concurrency
	@(cd e2e && $(RACE) $(GO_TEST) ./...) & rig=$$!; status=0; \
	$(GO_TEST) $(ENGINES) || status=1; \
	$(RACE) $(GO_TEST) -run '$(CONCURRENT)' ./templating ./templating/gotemplate || status=1; \
	$(RACE) $(GO_TEST) $$(go list ./... | grep -vxF "$$(go list $(ENGINES))") || status=1; \
	wait $$rig && exit $$status

generate: ## Make the CRDs and the embedded schemas again
	go generate ./...

promises: ## Add new public names to the lists in api/
	PLATEN_PROMISE=1 go test -count=1 -run '^TestPromised' $$(git grep -l 'func TestPromised' -- '*_test.go' | sed -E 's|(.*)/.*|./\1|' | sort -u)

check-generated: ## Fail if the CRDs do not match the Go types
	@before=$$(cat internal/api/crds/* internal/operator/api/crds/* | cksum) && go generate ./internal/api ./internal/operator/api && \
	test "$$before" = "$$(cat internal/api/crds/* internal/operator/api/crds/* | cksum)" || { echo "the CRDs were out of date; commit the new files"; exit 1; }

-include mk/*.mk
