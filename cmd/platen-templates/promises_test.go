package main

import (
	"testing"

	"github.com/platen-ingress/platen/internal/operator/cli"
	"github.com/platen-ingress/platen/internal/promisetest"
)

func TestPromisedCommands(t *testing.T) {
	promisetest.Keep(t, "platen-templates", promisetest.Commands(cli.New(nil)))
}
