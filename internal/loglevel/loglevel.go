// Package loglevel reads the names of log levels, which are the same for every command.
package loglevel

import (
	"fmt"
	"log/slog"
	"strings"
)

// Trace is below slog's debug level. It shows each event on the controller's bus.
const Trace = slog.LevelDebug - 4

// Parse returns the level with this name, in either case. The empty name is INFO.
func Parse(name string) (slog.Level, error) {
	switch strings.ToUpper(strings.TrimSpace(name)) {
	case "TRACE":
		return Trace, nil
	case "DEBUG":
		return slog.LevelDebug, nil
	case "INFO", "":
		return slog.LevelInfo, nil
	case "WARN", "WARNING":
		return slog.LevelWarn, nil
	case "ERROR":
		return slog.LevelError, nil
	}
	return 0, fmt.Errorf("unknown log level %q: use TRACE, DEBUG, INFO, WARN or ERROR", name)
}
