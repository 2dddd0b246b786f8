// Package dataplaneapitest runs a stand-in for the HAProxy Data Plane API inside a test.
package dataplaneapitest

import (
	"cmp"
	"crypto/md5"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/platen-ingress/platen/internal/haproxytest"
)

const (
	// apiDescription is kept beside the repository, under its own licence. The
	// path is from a package at the top of the repository.
	apiDescription = "../../shared/data/dataplane-v3.4-subset.openapi.json"
	// Banner is what the server puts before the configuration that it is given.
	Banner = "# _version=1\n# Dataplaneapi managed File\n"
)

var loadDescription = sync.OnceValues(func() (*openapi3.T, error) { return openapi3.NewLoader().LoadFromFile(apiDescription) })

// Options configure a stand-in.
type Options struct {
	// Credentials gives the only user name and password that it accepts.
	Credentials func() (user, password string)
	// Version is the API's own; the default is 3.4.
	Version string
	// CertFolder is where it keeps certificates; the default is ssl.
	CertFolder string
}

// A standIn plays the Data Plane API in front of a real HAProxy, with the
// quirks that the real one's source shows. Every request must agree with the
// OpenAPI description, and none may schedule a reload.
type standIn struct {
	t       *testing.T
	h       *haproxytest.HAProxy
	binary  haproxytest.Binary
	options Options

	mu sync.Mutex
	// reloaded is haproxy.cfg as of the last reload that succeeded.
	reloaded []byte
}

// A handler returns a status and a body, which is a message if the status is an error.
type handler func(w http.ResponseWriter, r *http.Request) (int, any)

// Start manages h until the test ends, and returns the address that it listens on.
func Start(t *testing.T, binary haproxytest.Binary, h *haproxytest.HAProxy, options Options) (address string) {
	if _, err := os.Stat(apiDescription); errors.Is(err, fs.ErrNotExist) && os.Getenv("CI") == "" {
		t.Skipf("the Data Plane API's OpenAPI description is not at %s", apiDescription)
	}
	description, err := loadDescription()
	require.NoError(t, err)
	s := &standIn{t: t, h: h, binary: binary, options: options}
	s.reloaded, err = os.ReadFile(filepath.Join(h.Dir, "haproxy.cfg"))
	require.NoError(t, err)
	mux := http.NewServeMux()
	for pattern, handle := range s.handlers() {
		method, route, _ := strings.Cut(pattern, " ")
		if route != "/info" {
			route = "/services/haproxy" + route
		}
		item := description.Paths.Value(route)
		require.NotNil(t, item, route)
		require.NotNil(t, item.GetOperation(method), pattern)
		mux.Handle(method+" /v3"+route, s.checked(&routers.Route{
			Spec: description, Path: route, PathItem: item, Method: method, Operation: item.GetOperation(method),
		}, handle))
	}
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		t.Errorf("the stand-in has no %s %s", r.Method, r.URL)
		http.NotFound(w, r)
	})
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

func (s *standIn) checked(route *routers.Route, handle handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		defer s.mu.Unlock()
		input := &openapi3filter.RequestValidationInput{
			Request: r, Route: route,
			PathParams: map[string]string{"name": r.PathValue("name"), "parent_name": r.PathValue("parent_name"), "id": r.PathValue("id")},
			// The description marks a new server's name read-only, yet the server needs it.
			Options: &openapi3filter.Options{
				AuthenticationFunc: openapi3filter.NoopAuthenticationFunc, ExcludeReadOnlyValidations: true, SkipSettingDefaults: true,
			},
		}
		assert.NoError(s.t, openapi3filter.ValidateRequest(r.Context(), input), "%s %s", r.Method, r.URL)
		for name := range r.URL.Query() {
			assert.NotNil(s.t, route.Operation.Parameters.GetByInAndName("query", name), "%s %s has no parameter %s", r.Method, r.URL, name)
			assert.NotEqual(s.t, "force_sync", name, "it would sort the file")
		}
		status, body := http.StatusUnauthorized, any("invalid credentials")
		wantUser, wantPassword := s.options.Credentials()
		if user, password, _ := r.BasicAuth(); user == wantUser && password == wantPassword {
			status, body = handle(w, r)
		}
		if status >= http.StatusBadRequest {
			body = map[string]any{"code": 602, "message": body}
			w.Header().Set("Content-Type", "text/plain")
		} else {
			assert.NotNil(s.t, route.Operation.Responses.Status(status), "the stand-in's own %d to %s %s", status, r.Method, r.URL)
		}
		w.WriteHeader(status)
		if raw, ok := body.([]byte); ok {
			_, _ = w.Write(raw)
		} else if body != nil {
			_ = json.NewEncoder(w).Encode(body)
		}
	})
}

func (s *standIn) handlers() map[string]handler {
	handlers := map[string]handler{
		"GET /info": func(http.ResponseWriter, *http.Request) (int, any) {
			return http.StatusOK, map[string]any{"api": map[string]string{"version": cmp.Or(s.options.Version, "v3.4.0 8c7bce50")}}
		},
		"GET /runtime/info": func(http.ResponseWriter, *http.Request) (int, any) {
			return http.StatusOK, map[string]any{"info": map[string]string{"version": s.binary.Version.String() + "-1"}}
		},
		"GET /configuration/raw":  func(w http.ResponseWriter, _ *http.Request) (int, any) { return http.StatusOK, s.config(w) },
		"POST /configuration/raw": s.postConfig,

		"GET /runtime/backends/{parent_name}/servers":           s.listServers,
		"POST /runtime/backends/{parent_name}/servers":          s.addServer,
		"PUT /runtime/backends/{parent_name}/servers/{name}":    s.putServer,
		"DELETE /runtime/backends/{parent_name}/servers/{name}": s.deleteServer,
		"GET /runtime/maps/{parent_name}/entries":               s.mapEntries,
		"POST /runtime/maps/{parent_name}/entries":              s.mapEntries,
		"PUT /runtime/maps/{parent_name}/entries/{id}":          s.mapEntries,
		"DELETE /runtime/maps/{parent_name}/entries/{id}":       s.mapEntries,
		"PUT /runtime/ssl_certs/{name}":                         s.putPEM("ssl cert"),
		"PUT /runtime/ssl_ca_files/{name}":                      s.putPEM("ssl ca-file"),
	}
	for storage, folder := range map[string]string{"maps": "maps", "ssl_certificates": cmp.Or(s.options.CertFolder, "ssl"), "general": "general"} {
		require.NoError(s.t, os.MkdirAll(filepath.Join(s.h.Dir, folder), 0o700))
		for _, pattern := range []string{"GET %s", "POST %s", "GET %s/{name}", "PUT %s/{name}", "DELETE %s/{name}"} {
			handlers[fmt.Sprintf(pattern, "/storage/"+storage)] = s.storage(filepath.Join(s.h.Dir, folder), storage == "ssl_certificates")
		}
	}
	return handlers
}

func (s *standIn) config(w http.ResponseWriter) []byte {
	data, _ := os.ReadFile(filepath.Join(s.h.Dir, "haproxy.cfg"))
	w.Header().Set("Configuration-Checksum", fmt.Sprintf("%x", md5.Sum(data)))
	return data
}

func (s *standIn) postConfig(w http.ResponseWriter, r *http.Request) (int, any) {
	flag := func(name string) bool { return r.URL.Query().Get(name) == "true" }
	assert.True(s.t, flag("skip_version"))
	text, _ := io.ReadAll(r.Body)
	assert.NoError(s.t, os.WriteFile(filepath.Join(s.h.Dir, "candidate.cfg"), text, 0o600))
	check := exec.CommandContext(r.Context(), s.binary.Path, "-c", "-f", "candidate.cfg")
	check.Dir = s.h.Dir
	if out, err := check.CombinedOutput(); err != nil {
		return http.StatusBadRequest, strings.ReplaceAll(string(out), "candidate.cfg", "haproxy.cfg")
	}
	if flag("only_validate") {
		return http.StatusAccepted, s.config(w)
	}
	file := filepath.Join(s.h.Dir, "haproxy.cfg")
	assert.NoError(s.t, os.WriteFile(file, append([]byte(Banner), text...), 0o600))
	if !flag("skip_reload") {
		assert.True(s.t, flag("force_reload"), "the client scheduled a reload")
		if err := s.h.Reload(); err != nil {
			assert.NoError(s.t, os.WriteFile(file, s.reloaded, 0o600))
			return http.StatusBadRequest, err.Error()
		}
		s.reloaded = s.config(w)
		return http.StatusCreated, s.reloaded
	}
	for action := range strings.SplitSeq(r.Header.Get("X-Runtime-Actions"), ";") {
		var reply string
		switch a := strings.Split(action, " "); a[0] {
		case "SetServerAddr":
			s.h.Ask(fmt.Sprintf("@1 set server %s/%s addr %s port %s", a[1], a[2], a[3], a[4]))
		case "SetServerWeight":
			reply = s.h.Ask(fmt.Sprintf("@1 set server %s/%s weight %s", a[1], a[2], a[3]))
		case "SetServerState":
			reply = s.h.Ask(fmt.Sprintf("@1 set server %s/%s state %s", a[1], a[2], a[3]))
		default:
			assert.Empty(s.t, action, "the real server would skip this action in silence")
		}
		if reply != "" {
			return http.StatusInternalServerError, reply
		}
	}
	return http.StatusCreated, s.config(w)
}

func content(r *http.Request) (name string, data []byte) {
	if file, header, err := r.FormFile("file_upload"); err == nil {
		data, _ = io.ReadAll(file)
		return header.Filename, data
	}
	data, _ = io.ReadAll(r.Body)
	return "", data
}

func (s *standIn) storage(folder string, certs bool) handler {
	describe := func(name string) map[string]string {
		return map[string]string{"storage_name": name, "file": filepath.Join(folder, name)}
	}
	return func(_ http.ResponseWriter, r *http.Request) (int, any) {
		uploaded, data := content(r)
		name := r.PathValue("name")
		if r.Method == http.MethodPut || certs && r.Method != http.MethodGet {
			assert.Equal(s.t, "true", r.URL.Query().Get("skip_reload"), "%s %s schedules a reload", r.Method, r.URL)
		}
		if r.Method == http.MethodPost {
			extension := path.Ext(uploaded)
			name = regexp.MustCompile(`[^A-Za-z0-9_-]`).ReplaceAllString(strings.TrimSuffix(uploaded, extension), "_") + extension
		}
		file := filepath.Join(folder, name)
		old, missing := os.ReadFile(file)
		switch {
		case name == "":
			entries, _ := os.ReadDir(folder)
			if len(entries) == 0 && certs { // the description allows either answer
				return http.StatusNotFound, "no files"
			}
			list := []map[string]string{}
			for _, entry := range entries {
				list = append(list, describe(entry.Name()))
			}
			return http.StatusOK, list
		case r.Method == http.MethodPost && missing == nil:
			return http.StatusConflict, "already exists"
		case r.Method == http.MethodPost:
			assert.NoError(s.t, os.WriteFile(file, data, 0o600))
			return http.StatusCreated, describe(name)
		case missing != nil:
			return http.StatusNotFound, "no such file"
		case r.Method == http.MethodDelete:
			assert.NoError(s.t, os.Remove(file))
			return http.StatusNoContent, nil
		case r.Method == http.MethodPut:
			assert.NoError(s.t, os.WriteFile(file, data, 0o600))
		}
		switch {
		case certs:
			return http.StatusOK, describe(name)
		case r.Method == http.MethodPut:
			return http.StatusNoContent, nil
		}
		return http.StatusOK, old
	}
}

// run sends a command to the worker, and turns its reply into the API's.
func (s *standIn) run(command, success string, status int) (int, any) {
	switch reply := s.h.Ask("@1 " + command); {
	case reply == success || success != "" && strings.HasSuffix(reply, success):
		return status, nil
	case strings.HasPrefix(reply, "No such") || strings.Contains(reply, "not found") || strings.HasPrefix(reply, "Unknown map"):
		return http.StatusNotFound, reply
	default:
		return http.StatusInternalServerError, reply
	}
}

func fields(r *http.Request) (body map[string]any) {
	_ = json.NewDecoder(r.Body).Decode(&body)
	return body
}

func (s *standIn) listServers(_ http.ResponseWriter, r *http.Request) (int, any) {
	list := []map[string]any{}
	for line := range strings.Lines(s.h.Ask("@1 show servers state " + r.PathValue("parent_name"))) {
		if f := strings.Fields(line); len(f) > 18 && f[0] != "#" {
			port, _ := strconv.Atoi(f[18])
			state := "ready"
			if admin, _ := strconv.Atoi(f[6]); admin&1 != 0 {
				state = "maint"
			}
			list = append(list, map[string]any{"name": f[3], "address": f[4], "port": port, "admin_state": state})
		}
	}
	return http.StatusOK, list
}

func (s *standIn) addServer(_ http.ResponseWriter, r *http.Request) (int, any) {
	description, _ := loadDescription()
	body := fields(r)
	command := fmt.Sprintf("add server %s/%s %s:%v", r.PathValue("parent_name"), body["name"], body["address"], body["port"])
	for name, value := range body {
		assert.Contains(s.t, description.Components.Schemas["runtime_add_server"].Value.Properties, name)
		keyword := strings.NewReplacer("ssl_cafile", "ca-file", "ssl_certificate", "crt", "_", "-").Replace(name)
		if value == "enabled" {
			command += " " + keyword
		} else if name != "name" && name != "address" && name != "port" {
			command += fmt.Sprint(" ", keyword, " ", value)
		}
	}
	return s.run(command, "New server registered.", http.StatusCreated)
}

func (s *standIn) putServer(_ http.ResponseWriter, r *http.Request) (int, any) {
	return s.run(fmt.Sprintf("set server %s/%s state %s", r.PathValue("parent_name"), r.PathValue("name"), fields(r)["admin_state"]), "", http.StatusOK)
}

func (s *standIn) deleteServer(_ http.ResponseWriter, r *http.Request) (int, any) {
	name := r.PathValue("parent_name") + "/" + r.PathValue("name")
	s.h.Ask("@1 disable server " + name)
	return s.run("del server "+name, "Server deleted.", http.StatusNoContent)
}

func (s *standIn) mapEntries(_ http.ResponseWriter, r *http.Request) (int, any) {
	name, body := "maps/"+r.PathValue("parent_name"), fields(r)
	switch r.Method {
	case http.MethodPost:
		return s.run(fmt.Sprintf("add map %s %s %s", name, body["key"], body["value"]), "", http.StatusCreated)
	case http.MethodPut:
		return s.run(fmt.Sprintf("set map %s %s %s", name, r.PathValue("id"), body["value"]), "", http.StatusOK)
	case http.MethodDelete:
		return s.run(fmt.Sprintf("del map %s %s", name, r.PathValue("id")), "", http.StatusNoContent)
	}
	entries := []map[string]string{}
	for line := range strings.Lines(s.h.Ask("@1 show map " + name)) {
		f := strings.Fields(line)
		if !strings.HasPrefix(line, "0x") {
			return http.StatusNotFound, line
		}
		entries = append(entries, map[string]string{"id": f[0], "key": f[1], "value": f[2]})
	}
	return http.StatusOK, entries
}

// putPEM has no abort step, as the real handler has none.
func (s *standIn) putPEM(noun string) handler {
	return func(_ http.ResponseWriter, r *http.Request) (int, any) {
		_, data := content(r)
		s.h.Ask(fmt.Sprintf("@1 set %s %s <<\n%s", noun, r.PathValue("name"), data))
		return s.run("commit "+noun+" "+r.PathValue("name"), "Success!", http.StatusOK)
	}
}
