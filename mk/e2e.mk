.PHONY: e2e faults conformance rig bench chart screenshots

e2e: ## Run the chart's tests and the scenarios on the rig; RUN=pattern picks some
	@scripts/get.sh haproxy-versions kubernetes
	cd e2e && go test -count=1 -timeout 20m -v -run '$(RUN)' ./chart ./scenarios

faults: ## Do harm to a release on the rig; DURATION=30m runs long, SEED=n repeats a run, HAPROXY=3.2 picks a series
	@scripts/get.sh haproxy-versions kubernetes
	cd e2e/faults && go test -timeout 0 -v -run TestFaults -seed $(or $(SEED),0) -duration $(or $(DURATION),0) -haproxy $(or $(HAPROXY),3.4)

screenshots: ## Drive the playground in Chromium, and save what it sees in bin/screenshots/
	@scripts/get.sh haproxy chromium
	@mkdir -p bin/screenshots
	cd e2e && go test -count=1 ./playground -screenshots $(CURDIR)/bin/screenshots

conformance: ## Run the Gateway API's conformance suite, and write its report to docs/; TEST=name runs one test
	@scripts/get.sh haproxy-versions kubernetes
	cd e2e && go test ./conformance -count=1 -timeout 40m -v -parallel 8 -full \
		$(if $(TEST),-run-test $(TEST),-report-output $(CURDIR)/docs/conformance-report.yaml)

rig: ## Open a shell beside a private cluster, with kubectl, helm and platen
	@scripts/get.sh haproxy-versions kubernetes
	cd e2e && go run ./cmd/rig sh -c 'cd .. && exec $(or $(RIG_COMMAND),bash)'

bench: ## Measure on the rig, into bench-results/; BENCH="-routes 100 -parts changes" is a short run
	@scripts/get.sh haproxy-versions kubernetes
	cd e2e && go build -o ../bin/ ./cmd/bench
	bin/bench $(BENCH)

chart: ## Package the Helm charts into dist/
	@scripts/get.sh kubernetes
	$(PLATEN_CACHE)/kubernetes/bin/helm package --destination dist $(dir $(wildcard charts/*/Chart.yaml))
