package validator

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/platen-ingress/platen/bundle"
	"github.com/platen-ingress/platen/controller/internal/validator/validatortest"
	"github.com/platen-ingress/platen/merge"
)

func newSet(t *testing.T, socket string, timeoutMs int) *Set {
	s := New([]merge.Validator{{
		Name: "toml", SocketPath: socket, TimeoutMs: timeoutMs, MaxConnections: 2,
		Files: []string{"general/*", "secrets/*"}, DataFiles: []string{"general/*.conf"},
	}}, "/etc/haproxy/haproxy.cfg")
	t.Cleanup(s.Close)
	return s
}

func oneFile(path string, kind bundle.Kind, content string) bundle.Bundle {
	return bundle.Bundle{Files: []bundle.File{{Path: path, Kind: kind, Content: bundle.NewText(content)}}}
}

var plain = oneFile("general/a.toml", bundle.General, "x=")

func TestRequestHoldsOneFileAndAllData(t *testing.T) {
	requests := make(chan string, 2)
	server := validatortest.Start(t, func(r string) string { requests <- r; return validatortest.Valid })
	_, err := newSet(t, server.Socket, 60000).Validate(t.Context(), bundle.Bundle{Files: []bundle.File{
		plain.Files[0], {Path: "general/deep/b.toml"}, {Path: "general/r.conf"}, {Path: "maps/m.map"},
	}})
	require.NoError(t, err)
	require.Len(t, requests, 1)
	assert.JSONEq(t, `{"protocol_version":1,"staged_root":"/etc/haproxy","files":[
		{"path":"general/a.toml","content":"x="},{"path":"general/r.conf","content":"","kind":"data"}]}`, <-requests)
}

func TestAnswers(t *testing.T) {
	const finding = `[{"path":"general/a.toml","line":1,"column":3,"message":"no value"}]`
	for name, tt := range map[string]struct {
		answer, err, warning string
		bundle               bundle.Bundle
		refused              bool
	}{
		"warning": {bundle: plain, answer: `{"protocol_version":1,"result":"warning","errors":[],"warnings":` + finding + `}`, warning: "validator toml: general/a.toml:1:3: no value"},
		"error":   {bundle: plain, answer: `{"protocol_version":1,"result":"error","warnings":[],"errors":` + finding + `}`, err: "validator toml: general/a.toml:1:3: no value", refused: true},
		"secret": {
			bundle: oneFile("secrets/k", bundle.Secret, "hunter2"), refused: true, err: "secrets/k:2: message withheld",
			answer: `{"protocol_version":1,"result":"error","warnings":[],"errors":[{"path":"secrets/k","line":2,"message":"bad hunter2"}]}`,
		},
		"too large":    {bundle: oneFile("general/a", bundle.General, strings.Repeat("x", maxFrame)), err: "over the limit", refused: true},
		"wrong result": {bundle: plain, answer: `{"protocol_version":1,"result":"valid","warnings":[],"errors":` + finding + `}`, err: `make it "error"`},
		"version":      {bundle: plain, answer: `{"protocol_version":2,"result":"valid","warnings":[],"errors":[]}`, err: "protocol_version 2"},
		"no lists":     {bundle: plain, answer: `{"protocol_version":1,"result":"valid"}`, err: "lacks the list"},
		"not JSON":     {bundle: plain, answer: `ok`, err: "decoding the answer"},
	} {
		t.Run(name, func(t *testing.T) {
			server := validatortest.Start(t, func(string) string { return tt.answer })
			warnings, err := newSet(t, server.Socket, 60000).Validate(t.Context(), tt.bundle)
			if tt.err == "" {
				require.NoError(t, err)
				assert.Equal(t, "["+tt.warning+"]", fmt.Sprint(warnings))
				return
			}
			require.ErrorContains(t, err, tt.err)
			_, refused := errors.AsType[*RefusedError](err)
			assert.Equal(t, tt.refused, refused)
		})
	}
}

func TestConnectionsArePooledAndRedialled(t *testing.T) {
	server := validatortest.Start(t, func(string) string { return validatortest.Valid })
	set := newSet(t, server.Socket, 60000)
	var many bundle.Bundle
	for i := range 40 {
		many.Files = append(many.Files, bundle.File{Path: fmt.Sprintf("general/%02d", i)})
	}
	_, err := set.Validate(t.Context(), many)
	require.NoError(t, err)
	assert.LessOrEqual(t, server.Accepted.Load(), int32(2))

	server.Stop()
	require.ErrorContains(t, set.Ping(t.Context()), "validator toml")
	server.Resume()
	require.NoError(t, set.Ping(t.Context()))
	_, err = set.Validate(t.Context(), many)
	assert.NoError(t, err)
}

func TestSilenceIsNoVerdict(t *testing.T) {
	server := validatortest.Start(t, func(string) string { <-t.Context().Done(); return "" })
	_, err := newSet(t, server.Socket, 20).Validate(t.Context(), plain)
	assert.ErrorIs(t, err, context.DeadlineExceeded)
}

// FuzzReadResponse requires that exactly one frame is read, that only a whole one
// counts, and that the verdict follows from the findings.
func FuzzReadResponse(f *testing.F) {
	f.Add([]byte(validatortest.Valid), int8(0))
	f.Add([]byte(`{"protocol_version":1,"result":"error","warnings":[],"errors":[{"path":"a","line":1,"message":"m"}]}`), int8(0))
	f.Add([]byte{}, int8(-1))
	f.Fuzz(func(t *testing.T, body []byte, missing int8) {
		size := uint32(len(body) + int(missing))
		stream := bytes.NewReader(append(binary.BigEndian.AppendUint32(nil, size), body...))
		resp, err := readResponse(stream)
		if err != nil {
			require.NotErrorIs(t, err, errHungUp, "an answer began, so the request must not be sent again")
			return
		}
		require.Equal(t, -int(missing), stream.Len())
		require.Equal(t, len(resp.Errors) > 0, resp.Result == "error")
		require.Equal(t, len(resp.Errors)+len(resp.Warnings) == 0, resp.Result == "valid")
	})
}
