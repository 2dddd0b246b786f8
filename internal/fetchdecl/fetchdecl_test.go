package fetchdecl

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

type object = map[string]any

const source = "https://user:hunter2@lists.test/a?token=hunter2"

func TestParse(t *testing.T) {
	d, err := Parse(source, nil, nil)
	require.NoError(t, err)
	assert.Equal(t, &Declaration{URL: source, Timeout: 30 * time.Second, Retries: 2}, d)

	d, err = Parse(source,
		object{"interval": "5m", "timeout": time.Second, "retries": 0.0, "critical": true, "acceptStatus": []any{404, 200, "204", 404}},
		object{"type": "header", "headers": map[string]string{"x-key": "k\n"}})
	require.NoError(t, err)
	assert.Equal(t, &Declaration{source, 5 * time.Minute, time.Second, 0, true, []int{204, 404}, map[string]string{"X-Key": "k"}}, d)
}

func TestParseRefuses(t *testing.T) {
	for _, tc := range []struct {
		url           string
		options, auth object
		want          string
	}{
		{"ftp://lists.test/a", nil, nil, "no http:// or https:// URL"},
		{"http://user:hunter2@bad host/", nil, nil, "no http:// or https:// URL"},
		{source, object{"intervall": "1s"}, nil, "option intervall: unknown"},
		{source, object{"interval": 5}, nil, "no duration"},
		{source, object{"timeout": "-1s"}, nil, "no duration"},
		{source, object{"retries": 11}, nil, "from 0 to 10"},
		{source, object{"critical": "very"}, nil, "true or false"},
		{source, object{"acceptStatus": []int{304}}, nil, "304"},
		{source, object{"acceptStatus": []int{600}}, nil, "from 100 to 599"},
		{source, object{"acceptStatus": 404}, nil, "want a list"},
		{source, nil, object{"type": "digest", "password": "hunter2"}, `unknown type "digest"`},
		{source, nil, object{"type": "header", "headers": "hunter2"}, "must be a map"},
	} {
		_, err := Parse(tc.url, tc.options, tc.auth)
		require.ErrorIs(t, err, ErrFatal)
		require.ErrorContains(t, err, tc.want)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}

func TestSetComparesMeanings(t *testing.T) {
	set := Set{}
	for _, options := range []object{nil, {"interval": "0", "retries": 2}} {
		_, err := set.Add(source, options, nil)
		require.NoError(t, err)
	}
	_, err := set.Add(source, nil, object{"type": "bearer", "token": "t"})
	require.ErrorContains(t, err, "fetched twice")
}
