package kube

import (
	"context"
	"log/slog"

	"github.com/go-logr/logr"
)

// clientVerbosity is the most that client-go may say. From 8 on it logs the
// bodies of requests and answers, Secrets among them.
const clientVerbosity = 4

// WithLogger makes client-go log to log, for whatever is done with the returned context.
func WithLogger(ctx context.Context, log *slog.Logger) context.Context {
	return logr.NewContext(ctx, ClientLogger(log))
}

// ClientLogger returns log as client-go should have it.
func ClientLogger(log *slog.Logger) logr.Logger {
	return logr.FromSlogHandler(capped{log.Handler()})
}

type capped struct{ slog.Handler }

func (h capped) Enabled(ctx context.Context, level slog.Level) bool {
	return level >= -clientVerbosity && h.Handler.Enabled(ctx, level)
}

func (h capped) WithAttrs(attrs []slog.Attr) slog.Handler { return capped{h.Handler.WithAttrs(attrs)} }
func (h capped) WithGroup(name string) slog.Handler       { return capped{h.Handler.WithGroup(name)} }
