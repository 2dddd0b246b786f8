package fetchdecl

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/platen-ingress/platen/internal/savedtest"
)

// FuzzParse requires that options end up within their limits, and that no error shows a URL's password or query.
func FuzzParse(f *testing.F) {
	f.Add("https", "example.test/a", `{"interval":"1ms","timeout":"1h","retries":3,"critical":"true","acceptStatus":[404,200]}`)
	f.Add("ftp", "[::1", `{"other":1}`)
	f.Fuzz(func(t *testing.T, scheme, place, encoded string) {
		const secret = "s3cr3t"
		var options map[string]any
		if json.Unmarshal([]byte(encoded), &options) != nil || strings.Contains(scheme+place+encoded, secret) || strings.Contains(scheme, "/") {
			return
		}
		d, err := Parse(scheme+"://user:"+secret+"@"+place+"?key="+secret, options, map[string]any{"type": "bearer", "token": secret})
		if err != nil {
			require.ErrorIs(t, err, ErrFatal)
			require.NotContains(t, err.Error(), secret)
			return
		}
		require.True(t, (d.Interval == 0 || d.Interval >= minInterval) && d.Timeout > 0 && d.Timeout <= maxTimeout && d.Retries >= 0 && d.Retries <= maxRetries, "%+v", d)
	})
}

func TestCredentialsAsPeopleSaveThem(t *testing.T) {
	for form, saved := range savedtest.Forms("a\n") {
		for kind, want := range map[string]string{"bearer": "Bearer a", "basic": "Basic YTph"} {
			headers, err := authHeaders(map[string]any{"type": kind, "token": saved, "username": saved, "password": saved})
			require.NoError(t, err)
			require.Equal(t, want, headers["Authorization"], form)
		}
	}
}
