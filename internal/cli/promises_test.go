package cli

import (
	"testing"

	"github.com/platen-ingress/platen/internal/promisetest"
)

func TestPromisedCommands(t *testing.T) {
	promisetest.Keep(t, "platen", promisetest.Commands(newRootCommand()))
}
