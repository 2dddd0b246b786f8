package dataplane_test

import (
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/platen-ingress/platen/bundle"
	"github.com/platen-ingress/platen/dataplane"
	"github.com/platen-ingress/platen/dataplane/local"
	"github.com/platen-ingress/platen/internal/haproxytest"
)

// Few names, so that they are often reused.
var (
	randomNames = []string{"k", "l", "m", "n"}
	randomPaths = []string{"/", "/x", "/xy", "/z"}
)

// changeAtRandom makes one change of the kinds that objects make.
func changeAtRandom(t *testing.T, r *rand.Rand, s *site, addresses []string) {
	pick := func(from ...string) string { return from[r.IntN(len(from))] }
	name, backend := pick(randomNames...), pick(slices.Sorted(maps.Keys(s.backends))...)
	without := func(lines []string, drop func(string) bool) []string {
		return slices.DeleteFunc(slices.Clone(lines), drop)
	}
	insert := func(lines []string, line string) []string { return slices.Insert(lines, r.IntN(len(lines)+1), line) }
	prefixed := func(prefix string) func(string) bool {
		return func(line string) bool { return strings.HasPrefix(line, prefix) }
	}
	switch choice := r.IntN(100); {
	case choice < 35:
		line := "server " + name + " " + pick(addresses...) + pick("", "", " weight 2", " weight 0", " disabled", " maxconn 9")
		s.backends[backend] = insert(without(s.backends[backend], prefixed("server "+name)), line)
	case choice < 47:
		s.backends[backend] = without(s.backends[backend], prefixed("server "+name))
	case choice < 49:
		s.backends[backend] = append([]string{"default-server weight " + pick("1", "2")}, without(s.backends[backend], prefixed("default-server"))...)
	case choice < 53:
		if _, exists := s.backends["be-"+name]; exists && len(s.backends) > 1 {
			delete(s.backends, "be-"+name)
		} else {
			s.backends["be-"+name] = []string{"server k " + pick(addresses...)}
		}
	case choice < 65:
		s.hosts[name+".test"] = backend
	case choice < 68:
		delete(s.hosts, name+".test")
	case choice < 76:
		s.patterns = insert(s.patterns, "^"+pick(randomPaths[1:]...)+" "+backend)
	case choice < 83:
		s.patterns = without(s.patterns, func(string) bool { return r.IntN(2) == 0 })
	case choice < 86:
		s.denied = without(randomPaths[1:], func(string) bool { return r.IntN(3) > 0 })
	case choice < 93:
		cert := pick(randomNames...)
		s.certs[cert] = keyPair(t, fmt.Sprint(cert, r.Uint32()))
		// Now and then a name is left with two entries.
		if r.IntN(8) > 0 {
			s.served = without(s.served, func(line string) bool { return strings.HasSuffix(line, " "+name+".test") })
		}
		s.served = insert(s.served, "certs/"+cert+".pem "+name+".test")
	case choice < 97:
		cert := pick(slices.Sorted(maps.Keys(s.certs))...)
		s.certs[cert] = keyPair(t, fmt.Sprint(cert, r.Uint32()))
	default:
		delete(s.certs, name)
		s.served = without(s.served, prefixed("certs/"+name))
	}
}

// observe lists all that a client can get from an HAProxy that runs the site,
// and the settings of the servers that take traffic.
func observe(t *testing.T, h *haproxytest.HAProxy) []string {
	seen := map[string]bool{}
	v := visitor{address: "unix@" + filepath.Join(h.Dir, "http.sock")}
	defer v.close()
	servers, usable := stats(h), map[string]int{}
	for name, server := range servers {
		if server["status"] != "MAINT" {
			seen[fmt.Sprintln(name, server["addr"], server["uweight"], server["slim"])] = true
			if server["uweight"] != "0" {
				usable[server["pxname"]]++
			}
		}
	}
	// After a change of weights, round robin can take a while to come to every server.
	request := func(host, path string) {
		answers := map[answer]bool{}
		for range 5000 {
			got, err := v.get(host, path)
			require.NoError(t, err)
			answers[got], seen[fmt.Sprintln(host, path, got)] = true, true
			if backend, _, _ := strings.Cut(got.server, "/"); len(answers) >= usable[backend] {
				return
			}
		}
	}
	for i, name := range randomNames {
		request(name+".test", "/")
		request(name+".test", randomPaths[i])
		commonName, err := handshake("unix@"+filepath.Join(h.Dir, "https.sock"), name+".test")
		require.NoError(t, err)
		seen[fmt.Sprintln(name, "gets the certificate", commonName)] = true
	}
	return slices.Sorted(maps.Keys(seen))
}

// filesOf reads what a restarted HAProxy would find.
func filesOf(t *testing.T, dir string) (b bundle.Bundle) {
	require.NoError(t, fs.WalkDir(os.DirFS(dir), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() || strings.HasPrefix(path, ".") {
			return err
		}
		data, err := os.ReadFile(filepath.Join(dir, path))
		if text := bundle.NewText(string(data)); path == "haproxy.cfg" {
			b.Config = text
		} else {
			b.Files = append(b.Files, bundle.File{Path: path, Content: text})
		}
		return err
	}))
	return b
}

func TestUpdatedWorkerRoutesLikeAFreshOne(t *testing.T) {
	t.Parallel()
	haproxytest.Each(t, func(t *testing.T, binary haproxytest.Binary) {
		t.Parallel()
		addresses := []string{echo(t), echo(t), echo(t), echo(t)}
		for seed := range sized(1, 8) {
			t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
				r := rand.New(rand.NewPCG(uint64(seed), uint64(binary.Version.Minor)))
				p := newPod(t, binary, connectLocal)
				// Relative sockets let the same files run in two folders at once.
				p.http, p.https, p.profile = "unix@http.sock", "unix@https.sock", "default-server maxconn 20"
				p.route("a", addresses[0])
				p.route("b", addresses[1:3]...)
				p.apply(dataplane.ModeReload)

				modes := map[dataplane.Mode]int{}
				for range sized(3, 10) {
					var history []string
					for range 10 {
						for range 1 + r.IntN(3) {
							changeAtRandom(t, r, p.site, addresses)
						}
						result, err := p.try(dataplane.Request{})
						require.NoError(t, err)
						require.Empty(t, result.Fallback, "the planner promised too much: %q", result.Reasons)
						p.settle(result)
						modes[result.Mode]++
						history = append(history, fmt.Sprintf("%s %q", result.Mode, result.Reasons))
						p.assertNoDrift()
					}
					require.NoError(t, p.transport.(*local.Pod).Flush(t.Context()))
					fresh := haproxytest.Start(t, binary, filesOf(t, p.Dir))
					require.Equal(t, observe(t, fresh), observe(t, p.HAProxy), strings.Join(history, "\n"))
					fresh.Kill()
				}
				require.Greater(t, modes[dataplane.ModeRuntime], modes[dataplane.ModeReload], "reloads would hide every fault")
				t.Log(modes)
			})
		}
	})
}
