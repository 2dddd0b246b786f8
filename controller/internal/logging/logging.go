// Package logging makes the process's logfmt logger, whose level a
// configuration can change while it runs.
package logging

import (
	"io"
	"log/slog"
	"slices"

	"github.com/platen-ingress/platen/internal/loglevel"
	"github.com/platen-ingress/platen/internal/shown"
)

// A Logger writes logfmt at a level that can change.
type Logger struct {
	*slog.Logger
	// Secrets is the process's own. What it learns is masked in the log.
	Secrets *shown.Secrets

	level   slog.LevelVar
	initial slog.Level
}

// New returns a logger at the named level, which is INFO if empty.
func New(w io.Writer, level string) (*Logger, error) {
	l := &Logger{Secrets: new(shown.Secrets), initial: slog.LevelInfo}
	if err := l.SetLevel(level); err != nil {
		return nil, err
	}
	l.initial = l.level.Level()
	l.Logger = slog.New(slog.NewTextHandler(w, &slog.HandlerOptions{Level: &l.level, ReplaceAttr: l.replace}))
	return l, nil
}

// SetLevel changes the level at once. The empty name goes back to the level
// given to [New].
func (l *Logger) SetLevel(name string) error {
	level, err := loglevel.Parse(name)
	if err != nil {
		return err
	}
	if name == "" {
		level = l.initial
	}
	l.level.Set(level)
	return nil
}

// Quotes reports whether the attribute with this key can quote a template's output.
// The others name things, and no Secret may blank them.
func Quotes(key string) bool {
	return slices.Contains([]string{"error", "cause", "message", "reason", "reasons", "url", "warning"}, key)
}

func (l *Logger) replace(_ []string, a slog.Attr) slog.Attr {
	if Quotes(a.Key) {
		return slog.String(a.Key, l.Secrets.Mask(a.Value.String()))
	}
	if a.Key == slog.LevelKey && a.Value.Any() == loglevel.Trace {
		return slog.String(slog.LevelKey, "TRACE")
	}
	return a
}
