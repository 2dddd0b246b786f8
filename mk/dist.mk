.PHONY: dist

VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo devel)
PLATFORMS ?= $(shell go env GOOS)/$(shell go env GOARCH)

dist: ## Build release archives into dist/; PLATFORMS="linux/amd64 darwin/arm64" builds others
	@scripts/dist.sh $(VERSION) $(PLATFORMS)
