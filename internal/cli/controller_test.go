package cli

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/platen-ingress/platen/dataplane"
	"github.com/platen-ingress/platen/dataplane/agent"
	"github.com/platen-ingress/platen/dataplane/dataplaneapi"
	"github.com/platen-ingress/platen/internal/api"
)

func TestControllerRefusesBadSettings(t *testing.T) {
	for args, message := range map[string]string{
		"controller --crd-name a,b":                          "one name",
		"controller --debug-port 70000":                      "out of range",
		"run --transport pigeon":                             `not "pigeon"`,
		"controller --agent-tls-dir /tls":                    "go together",
		"controller --webhook-resource-admission-timeout 0s": "above 0",
		"config view --input --invalid":                      "cannot be combined",
		"doctor -o xml":                                      `not "xml"`,
	} {
		_, stderr, status := runPlaten(t, "", strings.Fields(args)...)
		assert.Equal(t, 2, status, args)
		assert.Contains(t, stderr, message, args)
	}
}

func TestControllerFlagsBeatTheEnvironment(t *testing.T) {
	t.Setenv("METRICS_PORT", "many")
	_, stderr, status := runPlaten(t, "", "controller")
	assert.Equal(t, 2, status)
	assert.Contains(t, stderr, "METRICS_PORT")

	_, stderr, status = runPlaten(t, "", "controller", "--metrics-port", "0", "--kubeconfig", "no-such-file")
	assert.Equal(t, 1, status)
	assert.Contains(t, stderr, "no-such-file")
}

func TestTransportPicksTheClient(t *testing.T) {
	for name, want := range map[string]dataplane.Transport{"agent": new(agent.Client), "dataplane-api": new(dataplaneapi.Client)} {
		transport, err := (&controllerFlags{transport: name}).connect("127.0.0.1:5555", nil)
		assert.NoError(t, err)
		assert.IsType(t, want, transport)
	}
}

func TestCRDs(t *testing.T) {
	stdout, _, status := runPlaten(t, "", "crds")
	assert.Equal(t, 0, status)
	assert.Equal(t, 6, strings.Count(stdout, "\nkind: CustomResourceDefinition\n"))
	assert.Contains(t, stdout, "name: "+api.Configs.Plural+"."+api.Configs.Group())
}
