package agent

import (
	"encoding/json"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/platen-ingress/platen/bundle"
	"github.com/platen-ingress/platen/dataplane"
	"github.com/platen-ingress/platen/dataplane/internal/store"
	"github.com/platen-ingress/platen/dataplane/local"
)

var heldBundle = bundle.Bundle{Config: bundle.NewText("global\n"), Files: []bundle.File{{Path: "m", Kind: bundle.Map, Content: bundle.NewText("a 1\n")}}}

// FuzzApplyRequest requires a reply in the protocol for any body. A request that
// is turned away changes nothing, and any other is held under a new revision.
func FuzzApplyRequest(f *testing.F) {
	f.Add(`{"base":"r","epoch":1,"config":{"edits":[{"from":0,"to":7,"new":"YQo="}]},"removed":["x"],"checkedBy":"3.2.1","reloadIntervalMs":5}`)
	f.Add(`{"base":"r","files":[{"path":"m","kind":"map","edits":[{"from":2,"to":3}]},{"path":"d/n","kind":"file","whole":true,"content":"YQ=="}]}`)
	f.Add(`{"base":"r","verify":true,"digest":"` + manifestOf(heldBundle).digest() + `"}`)
	// With no HAProxy to run them, arbitrary configurations get no further than the check.
	dir := f.TempDir()
	pod, err := local.Open(local.Options{Dir: dir, Binary: filepath.Join(dir, "absent")})
	require.NoError(f, err)
	f.Cleanup(func() { pod.Close() })
	s := &server{pod: pod, metrics: newMetrics(), turn: make(chan struct{}, 1), options: Options{Logger: slog.New(slog.DiscardHandler)}}
	f.Fuzz(func(t *testing.T, body string) {
		// A high epoch would fence all later inputs, and a check that is spared would wait for HAProxy.
		var request applyRequest
		if json.NewDecoder(strings.NewReader(body)).Decode(&request) == nil {
			request.Epoch, request.CheckedBy = min(request.Epoch, 1), ""
			encoded, err := json.Marshal(request)
			require.NoError(t, err)
			body = string(encoded)
		}
		s.held, s.revision = heldBundle, "r"
		response := httptest.NewRecorder()
		s.apply(response, httptest.NewRequest(http.MethodPost, applyPath, strings.NewReader(body)))
		var reply applyReply
		require.NoError(t, json.Unmarshal(response.Body.Bytes(), &reply))
		require.NotEmpty(t, response.Header().Get(protocolHeader))
		require.True(t, response.Code != http.StatusOK && reply.Error != nil, "nothing can have been applied")
		if response.Code == http.StatusBadRequest || response.Code == http.StatusConflict {
			require.True(t, s.revision == "r" && s.held.Equal(heldBundle) && reply.Revision == "")
		} else {
			require.Equal(t, reply.Revision, s.revision)
		}
	})
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// FuzzReplies requires that the client ends after two tries, and reports success only if the agent did.
func FuzzReplies(f *testing.F) {
	const state = `{"haproxyVersion":"3.2.1","held":{"revision":"r","configSHA256":"00","files":[{"path":"x","kind":"map","sha256":"00"}]}}`
	f.Add(state, uint16(200), `{"revision":"s","mode":"runtime","ops":{"map_add":1},"drift":[{"kind":"map","name":"m"}]}`)
	f.Add(state, uint16(409), `{"error":{"code":"base"}}`)
	f.Add(state, uint16(422), `{"revision":"s","error":{"code":"refused","phase":"check","line":3}}`)
	f.Add(state, uint16(500), `{"mode":"reload"}`)
	f.Fuzz(func(t *testing.T, state string, status uint16, reply string) {
		calls := 0
		c := NewClient(ClientOptions{Address: "agent.test"})
		c.http.Transport = roundTripper(func(r *http.Request) (*http.Response, error) {
			calls++
			response := &http.Response{StatusCode: int(status), Header: http.Header{protocolHeader: {"1"}}, Body: io.NopCloser(strings.NewReader(reply))}
			if r.Method == http.MethodGet {
				response.StatusCode, response.Body = http.StatusOK, io.NopCloser(strings.NewReader(state))
			}
			return response, nil
		})
		_, err := c.Apply(t.Context(), dataplane.Request{Deployment: dataplane.Deployment{Bundle: heldBundle}})
		require.LessOrEqual(t, calls, 4)
		require.True(t, err != nil || status == http.StatusOK, "status %d passed for success", status)
	})
}

// FuzzEdits varies the fields of a patch, which edits of its JSON seldom leave readable.
// A patch that applies must give what the same edits of a string do, and keep the files sorted.
func FuzzEdits(f *testing.F) {
	f.Add("m", "x", int8(0), int8(1), int8(2), int8(4), []byte("b\n"))
	f.Add("../n", "m", int8(0), int8(0), int8(-1), int8(9), []byte{})
	f.Fuzz(func(t *testing.T, path, removed string, from, to, nextFrom, nextTo int8, with []byte) {
		edits := []edit{{int(from), int(to), with}, {int(nextFrom), int(nextTo), with}}
		got, err := patch{Files: []filePatch{{fileHeader{Path: path}, textPatch{Edits: edits}}}, Removed: []string{removed}}.apply(heldBundle)
		if err != nil {
			return
		}
		old, _ := heldBundle.File(path)
		now, _ := got.File(path)
		was := old.Content.String()
		require.Equal(t, was[:from]+string(with)+was[to:nextFrom]+string(with)+was[nextTo:], now.Content.String())
		require.True(t, slices.IsSortedFunc(got.Files, func(a, b bundle.File) int { return strings.Compare(a.Path, b.Path) }))
		if store.Validate(got, "haproxy.cfg") == nil {
			require.True(t, filepath.IsLocal(path), path)
		}
	})
}
