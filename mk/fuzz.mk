.PHONY: fuzz

FUZZTIME ?= 30s
FUZZ ?= .

# Go fuzzes one target at a time. By default it would spend a minute on shrinking each new input.
# Now and then it ends a run with only "context deadline exceeded". That is no finding, and FUZZTIME=100000x avoids it.
fuzz: ## Fuzz each target for FUZZTIME; FUZZ is a pattern for PACKAGE:TARGET
	@targets=$$(grep -rE --include='*_test.go' '^func Fuzz' . | sed -E 's|/[^/]*:func ([A-Za-z0-9_]+).*|:\1|' | grep -E '$(FUZZ)' | sort); \
	test -n "$$targets" || { echo "no fuzz target matches $(FUZZ)"; exit 1; }; \
	failed=; for target in $$targets; do \
		echo "== $$target"; \
		(cd $${target%:*} && go test -run '^$$' -fuzz "^$${target#*:}\$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 1s $(FUZZFLAGS)) || failed="$$failed $$target"; \
	done; \
	test -z "$$failed" || { echo "failed:$$failed"; exit 1; }
