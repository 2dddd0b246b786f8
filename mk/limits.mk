.PHONY: limits

limits: ## Try each row of docs/limits.md under a cap on memory and time; RUN=pattern picks rows
	@scripts/get.sh haproxy-versions kubernetes
	go run ./internal/limits -run '$(RUN)'
