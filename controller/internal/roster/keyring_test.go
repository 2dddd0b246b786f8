package roster

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/platen-ingress/platen/internal/savedtest"
)

func TestCredentialsAsPeopleSaveThem(t *testing.T) {
	for form, saved := range savedtest.Forms("pass word\n") {
		secret, err := json.Marshal(map[string]map[string][]byte{"data": {usernameKey: []byte(saved), passwordKey: []byte(saved)}})
		require.NoError(t, err)
		got, err := decodeCredentials(secret)
		require.NoError(t, err)
		assert.Equal(t, credentials{"pass word", "pass word"}, got, form)
	}
}
