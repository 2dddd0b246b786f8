version: "2"

run:
  allow-parallel-runners: true

linters:
  default: none
  # govet is left out because `make lint` runs go vet itself.
  enable:
    - bidichk
    - copyloopvar
    - durationcheck
    - errcheck
    - errorlint
    - gocheckcompilerdirectives
    - ineffassign
    - misspell
    - nilnesserr
    - nolintlint
    - reassign
    - staticcheck
    - unconvert
    - unused
    - usestdlibvars
    - wastedassign
  settings:
    errorlint:
      # %v is how a cause is kept out of an API on purpose.
      errorf: false
    nolintlint:
      require-explanation: true
      require-specific: true
    staticcheck:
      # The QF checks suggest other spellings of correct code. ST1005 would
      # refuse errors that start with a name such as Ingress.
      checks: [all, -QF*, -ST1005]
  exclusions:
    presets: [std-error-handling]
    rules:
      - path: _test\.go
        linters: [errcheck, misspell]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
