.PHONY: test-dataplane bench-dataplane

test-dataplane: ## Run the data plane's contract, property, load and crash tests in full, on every HAProxy
	@scripts/get.sh haproxy-versions
	go test ./dataplane -count=1 -timeout 30m -v -full

bench-dataplane: ## Measure one change at 100, 5,000 and 50,000 backends
	@scripts/get.sh haproxy-versions
	go test ./dataplane -run '^$$' -bench .
