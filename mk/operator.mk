.PHONY: bench-operator

bench-operator: ## Have 1,000 TemplateInstances converge, and count the writes while idle
	@scripts/get.sh kubernetes
	go test ./internal/operator -run '^$$' -bench . -benchtime 1x -timeout 30m
