package debug

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strconv"

	"github.com/platen-ingress/platen/internal/explain"
	"github.com/platen-ingress/platen/internal/style"
)

func (p pages) explain(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	line, lineErr := strconv.Atoi(query.Get("line"))
	object, objectErr := explain.ParseObject(query.Get("object"))
	if query.Has("line") == query.Has("object") || lineErr != nil && objectErr != nil {
		writeError(w, http.StatusBadRequest, "ask for line=N, with file=NAME unless it is haproxy.cfg, or for object=KIND/NAMESPACE/NAME")
		return
	}
	// A traced render costs as much as a cold start, so one runs at a time.
	select {
	case p.explaining <- struct{}{}:
		defer func() { <-p.explaining }()
	case <-r.Context().Done():
		return
	}
	e, err := p.explainer(r.Context())
	if err != nil {
		writeError(w, http.StatusServiceUnavailable, p.Secrets.Mask(err.Error()))
		return
	}
	var answer explain.Answer
	if lineErr == nil {
		answer, err = e.Line(query.Get("file"), line)
	} else {
		answer, err = e.Object(r.Context(), object)
	}
	switch {
	case err != nil:
		writeError(w, http.StatusNotFound, err.Error())
	case query.Get("format") == "text":
		w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		_, _ = io.WriteString(w, answer.Format(style.Style{})) // the client may have gone
	default:
		writeJSON(w, http.StatusOK, answer)
	}
}

func (p pages) explainer(ctx context.Context) (*explain.Explainer, error) {
	subject := p.Subject()
	if subject == nil {
		return nil, errors.New("nothing has been rendered yet")
	}
	return explain.New(ctx, *subject)
}
