package agent

import (
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"github.com/platen-ingress/platen/bundle"
	"github.com/platen-ingress/platen/capabilities"
	"github.com/platen-ingress/platen/dataplane"
	"github.com/platen-ingress/platen/dataplane/internal/socket"
	"github.com/platen-ingress/platen/dataplane/internal/store"
	"github.com/platen-ingress/platen/dataplane/local"
)

type server struct {
	options Options
	pod     *local.Pod
	master  socket.Master
	metrics *metrics

	// turn is held through an apply. Changing what mu guards takes both.
	turn chan struct{}
	mu   sync.Mutex
	// held is the bundle last received, and revision its name.
	held     bundle.Bundle
	revision string
	// accepted is the configuration last applied in full.
	accepted  bundle.Text
	lastMode  dataplane.Mode
	lastError string
}

func (s *server) routes() map[string]http.HandlerFunc {
	return map[string]http.HandlerFunc{"GET " + statePath: s.state, "POST " + applyPath: s.apply}
}

// api serves the routes to those with credentials. With TLS, the handshake demands them.
func (s *server) api() http.Handler {
	mux := http.NewServeMux()
	for pattern, handler := range s.routes() {
		mux.Handle(pattern, handler)
	}
	if s.options.TLSDir != "" {
		return mux
	}
	// Digests are compared, so that the time taken does not show the length.
	want := sha256.Sum256([]byte(s.options.User + ":" + s.options.Password))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		user, password, _ := r.BasicAuth()
		if got := sha256.Sum256([]byte(user + ":" + password)); subtle.ConstantTimeCompare(got[:], want[:]) != 1 {
			w.Header().Set("WWW-Authenticate", `Basic realm="platen-agent"`)
			fail(w, http.StatusUnauthorized, codeUnauthorized, "wrong user name or password")
			return
		}
		mux.ServeHTTP(w, r)
	})
}

func respond(w http.ResponseWriter, status int, reply any) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set(protocolHeader, "1")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(reply) // a client that has gone asks again
}

func fail(w http.ResponseWriter, status int, code, message string) {
	respond(w, status, applyReply{Error: &problemDetails{Code: code, Message: message}})
}

func (s *server) state(w http.ResponseWriter, r *http.Request) {
	version, err := s.pod.Version(r.Context())
	if err != nil {
		fail(w, http.StatusInternalServerError, codeFailed, err.Error())
		return
	}
	_, unreachable := s.master.Worker(r.Context())
	s.mu.Lock()
	held, revision, accepted := s.held, s.revision, s.accepted
	reply := stateReply{State: State{
		AgentVersion: s.options.Version, HAProxyVersion: version.String(), HAProxyRunning: unreachable == nil,
		LastMode: s.lastMode, LastError: s.lastError,
	}}
	s.mu.Unlock()
	if accepted.Len() > 0 {
		reply.ConfigSHA256 = store.Digest(accepted)
	}
	if r.URL.Query().Get("held") == "true" {
		reply.Held = new(manifestOf(held))
		reply.Held.Revision = revision
	}
	respond(w, http.StatusOK, reply)
}

func (s *server) apply(w http.ResponseWriter, r *http.Request) {
	var body applyRequest
	if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxBody)).Decode(&body); err != nil {
		fail(w, http.StatusBadRequest, codeBadRequest, fmt.Sprintf("reading the request: %v", err))
		return
	}
	select {
	case s.turn <- struct{}{}:
		defer func() { <-s.turn }()
	case <-r.Context().Done():
		return
	}
	if body.Base != s.revision {
		fail(w, http.StatusConflict, codeBase, "the agent holds another revision than the patch is for")
		return
	}
	next, err := body.apply(s.held)
	if err != nil {
		fail(w, http.StatusBadRequest, codeBadRequest, err.Error())
		return
	}
	if body.Digest != "" && body.Digest != manifestOf(next).digest() {
		s.metrics.violations.WithLabelValues("bundle_digest").Inc()
		fail(w, http.StatusConflict, codeBase, "the patch does not lead to the bundle that it should")
		return
	}

	checkedBy, _ := capabilities.Parse(body.CheckedBy) // if absent or unreadable, we check for ourselves
	result, err := s.pod.Apply(r.Context(), dataplane.Request{
		Deployment:     dataplane.Deployment{Bundle: next, Epoch: body.Epoch, CheckedBy: checkedBy},
		ReloadInterval: max(time.Duration(body.ReloadIntervalMS)*time.Millisecond, s.options.MinReloadInterval),
		ReloadTimeout:  time.Duration(body.ReloadTimeoutMS) * time.Millisecond,
		Verify:         body.Verify,
	})
	s.metrics.observe(result, err)
	s.log(r, result, err)
	if errors.Is(err, dataplane.ErrFenced) {
		fail(w, http.StatusConflict, codeFenced, err.Error())
		return
	}
	status, reply := replyFor(result, err)
	reply.Revision = rand.Text()

	s.mu.Lock()
	s.held, s.revision, s.lastMode, s.lastError = next, reply.Revision, result.Mode, ""
	if err != nil {
		s.lastError = err.Error()
	} else if result.Mode != dataplane.ModeScheduled {
		s.accepted = next.Config
	}
	s.mu.Unlock()
	respond(w, status, reply)
}

func replyFor(result dataplane.Result, err error) (int, applyReply) {
	reply := applyReply{
		Mode: result.Mode, Reasons: result.Reasons, Reloads: result.Reloads, Ops: result.Ops,
		Fallback: result.Fallback, RolledBack: result.RolledBack,
		// Rounded up, or the client would come back a moment too soon.
		RetryAfterMS: (result.RetryAfter + time.Millisecond - 1).Milliseconds(),
	}
	for _, d := range result.Drift {
		reply.Drift = append(reply.Drift, driftReport(d))
	}
	if refusal, ok := errors.AsType[*dataplane.ValidationError](err); ok {
		reply.Error = &problemDetails{codeRefused, refusal.Message, refusal.Phase, refusal.File, refusal.Line}
		return http.StatusUnprocessableEntity, reply
	}
	if err != nil {
		reply.Error = &problemDetails{Code: codeFailed, Message: err.Error()}
		return http.StatusInternalServerError, reply
	}
	return http.StatusOK, reply
}

// log leaves out reasons and HAProxy's message. They quote the configuration, and
// only the controller knows which of it came from Secrets.
func (s *server) log(r *http.Request, result dataplane.Result, err error) {
	level := slog.LevelDebug
	switch refusal, refused := errors.AsType[*dataplane.ValidationError](err); {
	case refused:
		s.options.Logger.WarnContext(r.Context(), "Apply refused; the controller logs why",
			"phase", refusal.Phase, "file", refusal.File, "line", refusal.Line, "rolledBack", result.RolledBack)
		return
	case err != nil:
		s.options.Logger.WarnContext(r.Context(), "Apply failed", "error", err, "rolledBack", result.RolledBack)
		return
	case result.Fallback != "" || len(result.Drift) > 0:
		level = slog.LevelWarn
	case result.Reloads > 0:
		level = slog.LevelInfo
	}
	s.options.Logger.Log(r.Context(), level, "Applied", "mode", result.Mode, "ops", result.Ops, "drift", len(result.Drift))
}
