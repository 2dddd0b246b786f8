package faults_test

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"net"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/platen-ingress/platen/bundle"
	"github.com/platen-ingress/platen/e2e/harness"
	"github.com/platen-ingress/platen/e2e/rig"
)

// An expectation is a render, as something to hold a pod against.
type expectation struct{ bundle.Bundle }

// compare returns the first way in which a pod differs.
func (e expectation) compare(ctx context.Context, p *rig.Pod) error {
	for _, aspect := range aspects {
		if err := aspect.compare(e, ctx, p); err != nil {
			return fmt.Errorf("%s: %w", aspect.name, err)
		}
	}
	return nil
}

var aspects = []struct {
	name    string
	compare func(expectation, context.Context, *rig.Pod) error
}{
	{"files", expectation.compareFiles},
	{"servers", expectation.compareServers},
	{"maps", expectation.compareMaps},
	{"certificates", expectation.compareCertificates},
	{"rules", expectation.compareRules},
}

func (e expectation) compareFiles(_ context.Context, p *rig.Pod) error {
	folder := os.DirFS(p.VolumeDir("config"))
	var want, got []string
	for _, f := range append([]bundle.File{{Path: "haproxy.cfg", Content: e.Config}}, e.Files...) {
		content, err := fs.ReadFile(folder, f.Path)
		if err != nil {
			return err
		}
		if string(content) != f.Content.String() {
			if f.Kind.Sensitive() {
				return fmt.Errorf("%s differs", f.Path)
			}
			return errors.Join(fmt.Errorf("%s differs", f.Path), sameSet(lines(string(content)), lines(f.Content.String())))
		}
		want = append(want, f.Path)
	}
	err := fs.WalkDir(folder, ".", func(path string, entry fs.DirEntry, err error) error {
		if path == ".platen" {
			return fs.SkipDir
		}
		if err == nil && entry.Type().IsRegular() {
			got = append(got, path)
		}
		return err
	})
	return errors.Join(err, sameSet(got, want))
}

// servers returns a line for each backend, and one for each server that has an address.
func (e expectation) servers() (all []string) {
	var backend string
	for _, line := range lines(e.Config.String()) {
		switch words := strings.Fields(line); words[0] {
		case "backend":
			backend = words[1]
			all = append(all, backend)
		case "server":
			if len(words) > 2 && strings.HasSuffix(words[2], ":"+backendPort) {
				all = append(all, backend+" "+words[1]+" "+words[2])
			}
		}
	}
	return all
}

func (e expectation) compareServers(ctx context.Context, p *rig.Pod) error {
	backends, err := ask(ctx, p, "show backend")
	if err != nil {
		return err
	}
	// The others are HAProxy's own.
	got := slices.DeleteFunc(backends, func(name string) bool { return name == "MASTER" || name[0] == '<' })
	servers, err := ask(ctx, p, "show servers state")
	if err != nil {
		return err
	}
	const backend, name, address, operational, administrative, weight, port = 1, 3, 4, 5, 6, 7, 18
	for _, row := range servers {
		if f := strings.Fields(row); len(f) > port && f[port] == backendPort {
			server := f[backend] + " " + f[name] + " " + f[address] + ":" + f[port]
			if f[operational] != "2" || f[administrative] != "0" || f[weight] != "1" {
				server += " (not in service)"
			}
			got = append(got, server)
		}
	}
	return sameSet(got, e.servers())
}

func (e expectation) compareMaps(ctx context.Context, p *rig.Pod) error {
	config := e.Config.String()
	for _, f := range e.Files {
		if f.Kind != bundle.Map || !strings.Contains(config, "("+f.Path) {
			continue
		}
		got, err := ask(ctx, p, "show map "+f.Path)
		if err != nil {
			return err
		}
		for i, row := range got {
			_, got[i], _ = strings.Cut(row, " ") // after the entry's address
		}
		want := lines(f.Content.String())
		if err := errors.Join(sameSet(got, want), unless(!f.Ordered || slices.Equal(got, want), "the order differs")); err != nil {
			return fmt.Errorf("%s: %w", f.Path, err)
		}
	}
	return nil
}

var tlsBind = regexp.MustCompile(`(?m)^\s*bind \S*(:\d+) .*crt-list (\S+)`)

// compareCertificates shakes hands on each port, for each name in its crt-list.
func (e expectation) compareCertificates(ctx context.Context, p *rig.Pod) error {
	binds := tlsBind.FindAllStringSubmatch(e.Config.String(), -1)
	if len(binds) == 0 {
		return errors.New("the render has no crt-list")
	}
	paths := map[string]bool{}
	for _, bind := range binds {
		list, ok := e.File(bind[2])
		if !ok {
			return fmt.Errorf("the render lacks %s", bind[2])
		}
		for _, entry := range lines(list.Content.String()) {
			words := strings.Fields(entry)
			paths[words[0]] = true
			file, _ := e.File(words[0])
			if err := serves(ctx, p.Address()+bind[1], words[len(words)-1], file); err != nil {
				return err
			}
		}
	}
	loaded, err := ask(ctx, p, "show ssl cert")
	return errors.Join(err, sameSet(loaded, slices.Collect(maps.Keys(paths))))
}

func serves(ctx context.Context, address, name string, certificate bundle.File) error {
	dialer := tls.Dialer{Config: &tls.Config{ServerName: name, InsecureSkipVerify: true}}
	conn, err := dialer.DialContext(ctx, "tcp", address)
	if err != nil {
		return err
	}
	defer conn.Close()
	want, _ := pem.Decode([]byte(certificate.Content.String()))
	got := conn.(*tls.Conn).ConnectionState().PeerCertificates[0]
	return unless(bytes.Equal(got.Raw, want.Bytes), "%s is not served with %s on %s", name, certificate.Path, address)
}

var stamp = regexp.MustCompile(`set-header X-Stamp (\w+)`)

// compareRules finds out whether the worker has read the newest haproxy.cfg.
func (e expectation) compareRules(ctx context.Context, p *rig.Pod) error {
	reply, err := harness.NewClient(false).Ask(ctx, "http://"+p.Address(), hostOf(fixedRoute))
	if err != nil {
		return err
	}
	got, want := reply.Header.Get("X-Stamp"), stamp.FindStringSubmatch(e.Config.String())[1]
	return unless(got == want, "the stamp is %q, not %q", got, want)
}

// ask sends a command to a pod's worker, and returns the lines of its reply.
func ask(ctx context.Context, p *rig.Pod, command string) ([]string, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", p.Address()+":9999")
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	if _, err := fmt.Fprintln(conn, command); err != nil {
		return nil, err
	}
	reply, err := io.ReadAll(conn)
	return lines(string(reply)), err
}

// lines leaves out blank lines and comments.
func lines(text string) (all []string) {
	for line := range strings.Lines(text) {
		if line = strings.TrimSpace(line); line != "" && line[0] != '#' {
			all = append(all, line)
		}
	}
	return all
}

// sameSet counts an element that is there twice as a difference.
func sameSet(got, want []string) error {
	missing, extra := slices.Clone(want), []string(nil)
	for _, element := range got {
		if i := slices.Index(missing, element); i >= 0 {
			missing = slices.Delete(missing, i, i+1)
		} else {
			extra = append(extra, element)
		}
	}
	return unless(len(missing)+len(extra) == 0, "missing %.200q, extra %.200q", missing[:min(len(missing), 10)], extra[:min(len(extra), 10)])
}
