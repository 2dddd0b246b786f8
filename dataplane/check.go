package dataplane

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/platen-ingress/platen/bundle"
	"github.com/platen-ingress/platen/capabilities"
	"github.com/platen-ingress/platen/dataplane/internal/alert"
	"github.com/platen-ingress/platen/dataplane/internal/store"
)

const configName = "haproxy.cfg"

// BinaryVersion runs `haproxy -v`. An empty binary means "haproxy" on PATH.
func BinaryVersion(ctx context.Context, binary string) (capabilities.Version, error) {
	binary = cmp.Or(binary, "haproxy")
	out, err := exec.CommandContext(ctx, binary, "-v").Output()
	if err != nil {
		return capabilities.Version{}, fmt.Errorf("running %s -v: %w", binary, err)
	}
	return capabilities.Parse(string(out))
}

// A Checker judges bundles with `haproxy -c`. The zero value is ready, and a
// Checker is safe for concurrent use.
type Checker struct {
	// Binary is the HAProxy to ask. The default is "haproxy" on PATH.
	Binary string
	// BaseDir is the folder that bundles are rendered for, so that absolute
	// paths into it can be redirected. The default is the folder that the
	// configuration's `default-path origin` names.
	BaseDir string
	// SkipResolve tolerates server names that do not resolve (-dr).
	SkipResolve bool
}

// Check writes b to a scratch folder and runs `haproxy -c` there. A refusal is
// a [*ValidationError]. Any other error, cancellation included, is no verdict.
func (c Checker) Check(ctx context.Context, b bundle.Bundle) error {
	if err := store.Validate(b, configName); err != nil {
		return &ValidationError{Phase: PhaseFiles, Message: err.Error()}
	}
	// The command runs elsewhere, so a relative path to it would not do.
	binary, err := exec.LookPath(cmp.Or(c.Binary, "haproxy"))
	if err == nil {
		binary, err = filepath.Abs(binary)
	}
	if err != nil {
		return fmt.Errorf("finding HAProxy: %w", err)
	}
	scratch, err := os.MkdirTemp("", "platen-")
	if err != nil {
		return fmt.Errorf("making a folder for haproxy -c: %w", err)
	}
	defer os.RemoveAll(scratch)
	if err := store.WriteAll(scratch, configName, relocate(b, c.BaseDir, scratch)); err != nil {
		return fmt.Errorf("writing files for haproxy -c: %w", err)
	}

	cmd := exec.CommandContext(ctx, binary, "-c", "-f", configName)
	if c.SkipResolve {
		cmd.Args = append(cmd.Args, "-dr")
	}
	// Despite default-path, 2.6 finds some maps only from the working directory.
	cmd.Dir = scratch
	cmd.WaitDelay = time.Second
	out, err := cmd.CombinedOutput()
	if err == nil {
		return nil
	}
	if ctx.Err() != nil {
		return fmt.Errorf("haproxy -c: %w", context.Cause(ctx))
	}
	// HAProxy refuses with 1, or with 2 if there is nothing to listen on.
	if exit, ok := errors.AsType[*exec.ExitError](err); !ok || exit.ExitCode() != 1 && exit.ExitCode() != 2 {
		return fmt.Errorf("haproxy -c: %w", err)
	}
	message, file, line := alert.Summarize(string(out), scratch, b)
	return &ValidationError{Phase: PhaseCheck, Message: message, File: file, Line: line}
}

var folderPattern = regexp.MustCompile(
	`^(default-path[ \t]+origin|crt-base|ca-base|key-base)[ \t]+("[^"\n]*"|'[^'\n]*'|(?:\\ |\S)+)`)

// relocate points the configuration and its crt-lists from base to scratch.
// Only paths that lead to the bundle's own files and folders move; others, such
// as sockets and mounted files, stay. Line numbers do not change.
func relocate(b bundle.Bundle, base, scratch string) bundle.Bundle {
	var config strings.Builder
	config.Grow(b.Config.Len() + len(scratch))
	for line := range strings.Lines(b.Config.String()) {
		text := strings.TrimLeft(line, " \t")
		if strings.HasPrefix(text, "default-path") || strings.Contains(text, "-base") {
			if match := folderPattern.FindStringSubmatch(text); match != nil {
				directive, folder := match[1], filepath.Clean(strings.Trim(match[2], `"'`))
				isOrigin := strings.HasSuffix(directive, "origin")
				if isOrigin {
					base = cmp.Or(base, folder)
				}
				if isOrigin || folder == filepath.Clean(base) {
					line = directive + " '" + scratch + "'" + text[len(match[0]):]
				}
			}
		}
		config.WriteString(line)
	}
	if !filepath.IsAbs(base) {
		return bundle.Bundle{Config: bundle.NewText(config.String()), Files: b.Files}
	}

	var pairs []string
	previous := ""
	for _, f := range b.Files {
		if top, _, _ := strings.Cut(f.Path, "/"); top != previous {
			pairs, previous = append(pairs, filepath.Join(base, top), filepath.Join(scratch, top)), top
		}
	}
	replacer := strings.NewReplacer(pairs...)
	moved := bundle.Bundle{Config: bundle.NewText(replacer.Replace(config.String()))}
	for _, f := range b.Files {
		if f.Kind == bundle.CrtList {
			f.Content = bundle.NewText(replacer.Replace(f.Content.String()))
		}
		moved.Files = append(moved.Files, f)
	}
	return moved
}
