package gotemplate

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/platen-ingress/platen/internal/clip"
)

// An Error is a fault in a template or in what it printed.
type Error struct {
	Name string
	// Line and Column count from 1, and are 0 if unknown.
	Line, Column int
	Message      string

	discreet string // Message, less whatever may have come from the data
	cause    error
}

func (e *Error) Error() string { return e.position() + e.Message }
func (e *Error) Unwrap() error { return e.cause }

// Discreet is Error without any text that may have come from the parameters,
// in whatever form. Show it in place of Error when one of them is a secret.
func (e *Error) Discreet() string { return e.position() + e.discreet }

func (e *Error) position() string {
	switch {
	case e.Line == 0:
		return e.Name + ": "
	case e.Column == 0:
		return fmt.Sprintf("%s:%d: ", e.Name, e.Line)
	}
	return fmt.Sprintf("%s:%d:%d: ", e.Name, e.Line, e.Column)
}

const (
	// rootName is what text/template calls every source, so that its messages have one shape.
	rootName   = "gotemplate"
	withheld   = " (details withheld: they may hold a secret)"
	maxMessage = 2048
)

var (
	located   = regexp.MustCompile(`(?s)^template: ` + rootName + `:(\d+)(?::(\d+))?: (?:executing ".*?" at <(.*?)>: )?(.*)`)
	undefined = regexp.MustCompile(`^function "(\w+)" not defined$`)
	calling   = regexp.MustCompile(`(?s)^error calling (\w+): (.*)`)
	// These messages of text/template quote only the source and the names of types.
	dataFree = regexp.MustCompile(`^(map has no entry for key|can't evaluate field|nil pointer evaluating|wrong type for value|wrong number of args|invalid value; expected|template ".*" not defined)`)
)

// locate takes the position out of one of text/template's messages. Action is
// the source of what failed.
func (t *Template) locate(err error) (e *Error, action string) {
	e = &Error{Name: t.name, Message: err.Error(), cause: err}
	if m := located.FindStringSubmatch(e.Message); m != nil {
		e.Line, _ = strconv.Atoi(m[1])
		if offset, err := strconv.Atoi(m[2]); err == nil {
			e.Column = offset + 1
		}
		action, e.Message = m[3], m[4]
	}
	e.Message = clip.To(e.Message, maxMessage)
	return e, action
}

func (t *Template) parseError(err error) *Error {
	e, _ := t.locate(err)
	if m := undefined.FindStringSubmatch(e.Message); m != nil {
		switch m[1] {
		case "toYaml":
			e.Message += ": it is Helm's; use toJson, whose output is valid YAML"
		case "fromYaml":
			e.Message += ": it is Helm's; for JSON use mustFromJson"
		case "include":
			e.Message += ": it is Helm's; use the template action"
		case "lookup":
			e.Message += ": it is Helm's; use a parameter with objectFieldRef"
		case "tpl", "required":
			e.Message += ": it is Helm's"
		case "env", "expandenv", "getHostByName":
			e.Message += ": templates may not reach the environment or the network"
		}
	}
	e.discreet = e.Message
	return e
}

func (t *Template) execError(err error) *Error {
	e, action := t.locate(err)
	call := calling.FindStringSubmatch(e.Message)
	switch {
	case errors.Is(err, ErrLimit), errors.Is(err, context.Canceled), errors.Is(err, context.DeadlineExceeded):
		if call != nil && strings.HasPrefix(call[1], guardPrefix) {
			e.Message = call[2]
		}
		e.discreet = e.Message
	case dataFree.MatchString(e.Message):
		e.Message = fmt.Sprintf("at <%.200s>: %s", action, e.Message)
		e.discreet = e.Message
	case call == nil:
		e.discreet = "the action failed" + withheld
	case call[1] == "fail" && strings.Contains(t.source, strconv.Quote(call[2])):
		e.discreet = e.Message
	default:
		e.discreet = "error calling " + call[1] + withheld
	}
	return e
}
