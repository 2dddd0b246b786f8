package main

import (
	"os/exec"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func Example() {
	main()
	// Output:
	// # Site east
	// backend api
	//   server api-1 192.0.2.1:80 weight 32
	//   server api-2 192.0.2.2:80 weight 256 backup
	// backend web
	//   server web-1 192.0.2.3:80 weight 8
	// # Site west
	// backend api
	//   server api-1 192.0.2.1:80 weight 32 backup
	//   server api-2 192.0.2.2:80 weight 256
	// backend web
	//   server web-1 192.0.2.3:80 weight 8 backup
}

func TestItLinksNothingOfKubernetes(t *testing.T) {
	dependencies, err := exec.CommandContext(t.Context(), "go", "list", "-deps", ".").Output()
	require.NoError(t, err)
	assert.Contains(t, string(dependencies), "platen/templating/render\n")
	assert.NotContains(t, string(dependencies), "k8s.io")
}
