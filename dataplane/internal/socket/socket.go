// Package socket talks to an HAProxy master and, through it, to its worker.
package socket

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/platen-ingress/platen/capabilities"
	"github.com/platen-ingress/platen/internal/task"
)

const (
	commandTimeout = 30 * time.Second
	pollInterval   = 5 * time.Millisecond
)

// ErrUnsafe means that a command was not sent, because HAProxy would have read
// part of it as something else.
var ErrUnsafe = errors.New("refusing to send an empty word, a control character or a payload marker to HAProxy")

// Master is the path of a master socket.
type Master string

var escaper = strings.NewReplacer(`\`, `\\`, ` `, `\ `, `;`, `\;`)

func isUnsafe(s string) bool {
	return s == "" || strings.ContainsFunc(s, func(r rune) bool { return r < ' ' || r == 0x7f })
}

// Ask sends a command to the worker and returns its reply. The verb is a
// constant of the caller's. Each argument stays one word, whatever it holds.
func (m Master) Ask(ctx context.Context, verb string, arguments ...string) (string, error) {
	return m.AskWithPayload(ctx, nil, verb, arguments...)
}

// AskWithPayload is Ask with lines of payload, if there are any.
func (m Master) AskWithPayload(ctx context.Context, payload []string, verb string, arguments ...string) (string, error) {
	return m.ask(ctx, readReply, payload, verb, arguments)
}

// List is Ask for a reply that may be long, and has no blank line but its last.
func (m Master) List(ctx context.Context, verb string, arguments ...string) (string, error) {
	return m.ask(ctx, readListing, nil, verb, arguments)
}

func (m Master) ask(ctx context.Context, read reader, payload []string, verb string, arguments []string) (string, error) {
	request, err := encode(payload, verb, arguments)
	if err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeout(ctx, commandTimeout)
	defer cancel()
	reply, err := m.exchange(ctx, request, read)
	// Success is at least a line break. 2.6 answers an oversized payload with nothing.
	if err == nil && reply == "" {
		err = errors.New("HAProxy closed the connection without a reply")
	}
	return strings.TrimSpace(reply), err
}

func encode(payload []string, verb string, arguments []string) (string, error) {
	var request strings.Builder
	request.WriteString("@1 " + verb)
	for _, argument := range arguments {
		if isUnsafe(argument) || strings.Contains(argument, "<<") {
			return "", ErrUnsafe
		}
		request.WriteString(" " + escaper.Replace(argument))
	}
	if len(payload) > 0 {
		if slices.ContainsFunc(payload, isUnsafe) {
			return "", ErrUnsafe
		}
		request.WriteString(" <<\n" + strings.Join(payload, "\n") + "\n")
	}
	return request.String() + "\n", nil
}

// exchange uses a connection for each command: joined commands are no
// transaction, and 2.6 does not delimit their replies.
func (m Master) exchange(ctx context.Context, request string, read reader) (string, error) {
	conn, err := (&net.Dialer{}).DialUnix(ctx, "unix", nil, &net.UnixAddr{Name: string(m)})
	if err != nil {
		return "", err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.SetDeadline(time.Unix(1, 0)) })()
	if _, err := io.WriteString(conn, request); err != nil {
		return "", err
	}
	return read(conn)
}

// A Worker identifies one worker process.
type Worker struct {
	// ID is the PID and the start time, since PIDs repeat in a container.
	ID      string
	Version capabilities.Version
}

// Worker asks the current worker who it is.
func (m Master) Worker(ctx context.Context) (Worker, error) {
	reply, err := m.Ask(ctx, "show info float")
	if err != nil {
		return Worker{}, fmt.Errorf("reaching HAProxy: %w", err)
	}
	field := func(name string) string {
		_, rest, _ := strings.Cut(reply, "\n"+name+": ")
		value, _, _ := strings.Cut(rest, "\n")
		return value
	}
	version, err := capabilities.Parse(field("Version"))
	if err != nil {
		return Worker{}, fmt.Errorf("HAProxy has no worker: %.100q", reply)
	}
	return Worker{ID: field("Pid") + "@" + field("Start_time_sec"), Version: version}, nil
}

// A ReloadError is the master's word that it could not load the files.
type ReloadError struct {
	// Log is the start-up log, which 2.6 does not give.
	Log string
}

func (*ReloadError) Error() string { return "HAProxy could not load the new configuration" }

var masterLine = regexp.MustCompile(`(?m)^\d+\s+master\s+(\d+) \[failed: (\d+)\]`)

func (m Master) reloadCounts(ctx context.Context) (reloads, failed int, err error) {
	reply, err := m.exchange(ctx, "show proc\n", readReply)
	match := masterLine.FindStringSubmatch(reply)
	if match == nil {
		return 0, 0, cmp.Or(err, errors.New("the HAProxy master does not list itself"))
	}
	reloads, _ = strconv.Atoi(match[1])
	failed, _ = strconv.Atoi(match[2])
	return reloads, failed, nil
}

// Reload has the master load the files again, and returns the new worker once
// it answers. A refusal is a [*ReloadError].
func (m Master) Reload(ctx context.Context) (Worker, error) {
	before, _, err := m.reloadCounts(ctx)
	if err != nil {
		return Worker{}, fmt.Errorf("reaching HAProxy: %w", err)
	}
	old, _ := m.Worker(ctx) // with no worker, any is new
	// 2.6 drops the connection, so only the counters can tell how it went.
	reply, _ := m.exchange(ctx, "reload\n", readReply)
	// From 3.2 the master answers while a reload runs, which may be a predecessor's.
	if strings.Contains(reply, "Another reload is still in progress") {
		if err := pause(ctx); err != nil {
			return Worker{}, err
		}
		return m.Reload(ctx)
	}
	if log, refused := strings.CutPrefix(reply, "Success=0"); refused {
		return Worker{}, &ReloadError{Log: strings.TrimLeft(log, "-\n")}
	}
	for {
		reloads, failed, err := m.reloadCounts(ctx)
		if err == nil && reloads > before && failed > 0 {
			return Worker{}, &ReloadError{}
		}
		// A master that was restarted meanwhile has read the same files.
		if worker, err := m.Worker(ctx); err == nil && worker.ID != old.ID {
			return worker, nil
		}
		if err := pause(ctx); err != nil {
			return Worker{}, err
		}
	}
}

func pause(ctx context.Context) error {
	if !task.Sleep(ctx, pollInterval) {
		return fmt.Errorf("waiting for the reload: %w", context.Cause(ctx))
	}
	return nil
}
