package explain

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/platen-ingress/platen/bundle"
	"github.com/platen-ingress/platen/internal/cfgline"
	"github.com/platen-ingress/platen/merge"
	"github.com/platen-ingress/platen/statuspatch"
	"github.com/platen-ingress/platen/templating/suite"
)

// A Journey is what became of a request. What it did not reach is nil or empty.
type Journey struct {
	Method string `json:"method"`
	URL    string `json:"url"`
	Status int    `json:"status"`
	// Served says that it reached an endpoint, and Outcome says in a sentence which, or why none.
	Served  bool   `json:"served"`
	Outcome string `json:"outcome"`
	// Route is txn.route, where the bundled libraries keep NAMESPACE/NAME.
	Route    string `json:"route,omitempty"`
	Frontend string `json:"frontend"`
	Backend  string `json:"backend,omitempty"`
	// Endpoints are those of Backend, and Endpoint the one that HAProxy chose this time.
	Endpoints []string `json:"endpoints"`
	Endpoint  string   `json:"endpoint,omitempty"`
	// Path is the path and query that the endpoint received.
	Path     string `json:"path,omitempty"`
	Location string `json:"location,omitempty"`
	// Steps are the lines that decided, in order.
	Steps []Step `json:"steps"`
	// Events are those about the objects behind Steps.
	Events []statuspatch.Event `json:"events"`
}

// A Step is a line that had a part in a request's journey.
type Step struct {
	// Role is frontend, entry (of a map), switch, backend, server or answer.
	Role string `json:"role"`
	*Line
}

// CheckRequest reports what is wrong with a request's URL or method.
func CheckRequest(request merge.HTTPRequest) error {
	u, err := url.Parse(request.URL)
	if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return errors.New("want a URL such as http://shop.example/cart")
	}
	_, err = http.NewRequest(request.Method, request.URL, nil)
	return err
}

// Request runs the output on haproxy, which must contact no endpoint, and sends it one request.
func (e *Explainer) Request(ctx context.Context, haproxy suite.HAProxy, request merge.HTTPRequest) (*Journey, error) {
	if err := CheckRequest(request); err != nil {
		return nil, err
	}
	p := probe(e.Output.Bundle)
	proxy, err := haproxy.Start(ctx, p.Bundle)
	if err != nil {
		// The original's fault has the right line. If it has none, it answers with less detail.
		p = new(probed)
		if proxy, err = haproxy.Start(ctx, e.Output.Bundle); err != nil {
			return nil, e.Renderer.Locate(ctx, e.Input, err)
		}
	}
	exchange, err := proxy.Do(ctx, request)
	if err = errors.Join(err, proxy.Close()); err != nil {
		return nil, err
	}
	found := p.read(exchange.Header)
	u, _ := url.Parse(request.URL) // checked above
	j := &Journey{
		Method: strings.ToUpper(cmp.Or(request.Method, http.MethodGet)), URL: u.Redacted(),
		Status: exchange.Status, Served: exchange.RequestURI != "", Route: found.route,
		Frontend: exchange.Frontend, Backend: exchange.Backend, Endpoints: []string{}, Endpoint: exchange.Endpoint,
		Path: e.secrets.Mask(exchange.RequestURI), Location: e.secrets.Mask(exchange.Header.Get("Location")),
	}
	e.retrace(j, exchange.Server, found)
	var objects []Object
	for _, step := range j.Steps {
		objects = append(objects, step.Objects...)
	}
	j.Events = e.events(objects...)
	j.Outcome = j.outcome()
	return j, nil
}

// retrace finds the lines behind what HAProxy reported.
func (e *Explainer) retrace(j *Journey, server string, found findings) {
	step := func(role, file string, number int) {
		if l, err := e.Line(file, number); err == nil {
			j.Steps = append(j.Steps, Step{role, l})
		}
	}
	at := e.outline(j, server, found.switchAt)
	step("frontend", "", at.frontend)
	for _, entry := range e.withTarget(found) {
		step("entry", entry.file, entry.line)
	}
	if j.Backend != "" {
		step("switch", "", at.choice)
	}
	if at.backend != at.frontend {
		step("backend", "", at.backend)
	}
	step("server", "", at.server)
	if !j.Served {
		step("answer", "", found.answerAt)
	}
}

// withTarget adds to the entries the one that Lua took the route's target from, if it did.
func (e *Explainer) withTarget(found findings) []entry {
	if found.target == "" {
		return found.entries
	}
	var holders []entry
	listed := ">" + found.target + ";"
	for _, f := range e.Output.Files {
		if f.Kind != bundle.Map {
			continue
		}
		number := 0
		for line := range strings.Lines(f.Content.String()) {
			number++
			// The gateway library keeps the matches with conditions in lists, as "CONDITIONS>TARGET;".
			if _, value := cfgline.MapEntry(line); value == found.target || strings.Contains(value, listed) {
				holders = append(holders, entry{f.Path, number})
			}
		}
	}
	if len(holders) == 0 || slices.ContainsFunc(holders, func(h entry) bool { return slices.Contains(found.entries, h) }) {
		return found.entries
	}
	return append(found.entries, holders...)
}

// places are the numbers of lines of haproxy.cfg, or 0.
type places struct{ frontend, choice, backend, server int }

// outline finds the journey's sections by their names, and fills in its Endpoints.
func (e *Explainer) outline(j *Journey, server string, switchAt int) (at places) {
	var inFrontend, inBackend bool
	var chosen string
	number, section, switchIn := 0, 0, 0
	fallbacks := map[int]int{} // the default_backend lines that name the backend, by their section's line
	for line := range strings.Lines(e.Output.Config.String()) {
		number++
		words := cfgline.Split(line)
		if len(words) == 0 {
			continue
		}
		keyword, name := words[0].Text(), ""
		if len(words) > 1 {
			name = words[1].Text()
		}
		switch {
		case cfgline.IsSection(keyword):
			section = number
			inFrontend = name == j.Frontend && (keyword == "frontend" || keyword == "listen")
			inBackend = name == j.Backend && (keyword == "backend" || keyword == "listen")
			if inFrontend {
				at.frontend = number
			}
			if inBackend {
				at.backend = number
			}
		case keyword == "default_backend" && name == j.Backend:
			fallbacks[section], at.choice = number, number
		case number == switchAt:
			switchIn, chosen = section, name
		case keyword == "server" && inBackend && len(words) > 2:
			if j.Endpoints = append(j.Endpoints, words[2].Text()); name == server {
				at.server = number
			}
		}
	}
	switch computed := strings.Contains(chosen, "%"); {
	case computed: // a name that is no backend's leads to the default
		at.choice = cmp.Or(fallbacks[switchIn], switchAt)
	case chosen == j.Backend:
		at.choice = switchAt
	default:
		at.choice = cmp.Or(fallbacks[at.frontend], at.choice)
	}
	return at
}

func (j *Journey) step(role string) *Line {
	if i := slices.IndexFunc(j.Steps, func(s Step) bool { return s.Role == role }); i >= 0 {
		return j.Steps[i].Line
	}
	return nil
}

func (j *Journey) outcome() string {
	if j.Served {
		return fmt.Sprintf("%s receives it as %s %s.", cmp.Or(j.Endpoint, "Backend "+j.Backend), j.Method, j.Path)
	}
	var why string
	if choice := j.step("switch"); choice != nil && j.Route == "" && strings.Contains(choice.Text, "default_backend") {
		why = "No route matches, so it goes to the default backend. "
	}
	answer := strings.TrimSpace(fmt.Sprintf("%d %s", j.Status, http.StatusText(j.Status)))
	if j.Location != "" {
		answer += " to " + j.Location
	}
	switch rule := j.step("answer"); {
	case rule != nil:
		return fmt.Sprintf("%sThe rule at %s:%d answers %s.", why, rule.File, rule.Number, answer)
	case j.Status == http.StatusServiceUnavailable && j.Backend == "":
		return "No backend is chosen, so HAProxy answers " + answer + "."
	case j.Status == http.StatusServiceUnavailable && len(j.Endpoints) == 0:
		return fmt.Sprintf("%sBackend %s has no endpoints, so HAProxy answers %s.", why, j.Backend, answer)
	}
	return why + "HAProxy itself answers " + answer + "."
}
