// Package logging makes the process's logfmt logger, whose level a
// configuration can change while it runs.
package logging

import (
	"fmt"
	"io"
	"log/slog"
	"strings"
)

// LevelTrace is below slog's debug level. It shows each event on the bus.
const LevelTrace = slog.LevelDebug - 4

// A Logger writes logfmt at a level that can change.
type Logger struct {
	*slog.Logger
	level   slog.LevelVar
	initial slog.Level
}

// New returns a logger at the named level, which is INFO if empty.
func New(w io.Writer, level string) (*Logger, error) {
	l := &Logger{initial: slog.LevelInfo}
	if err := l.SetLevel(level); err != nil {
		return nil, err
	}
	l.initial = l.level.Level()
	l.Logger = slog.New(slog.NewTextHandler(w, &slog.HandlerOptions{Level: &l.level, ReplaceAttr: nameTrace}))
	return l, nil
}

// SetLevel changes the level at once. The empty name goes back to the level
// given to [New].
func (l *Logger) SetLevel(name string) error {
	level, ok := map[string]slog.Level{
		"":      l.initial,
		"TRACE": LevelTrace,
		"DEBUG": slog.LevelDebug,
		"INFO":  slog.LevelInfo,
		"WARN":  slog.LevelWarn,
		"ERROR": slog.LevelError,
	}[strings.ToUpper(name)]
	if !ok {
		return fmt.Errorf("unknown log level %q: use TRACE, DEBUG, INFO, WARN or ERROR", name)
	}
	l.level.Set(level)
	return nil
}

func nameTrace(_ []string, a slog.Attr) slog.Attr {
	if a.Key == slog.LevelKey && a.Value.Any() == LevelTrace {
		return slog.String(slog.LevelKey, "TRACE")
	}
	return a
}
