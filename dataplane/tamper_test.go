package dataplane_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/platen-ingress/platen/dataplane"
	"github.com/platen-ingress/platen/internal/haproxytest"
)

// servingPod has one route, and files that are up to date.
func servingPod(t *testing.T) (p *pod, backend string) {
	t.Parallel()
	p, backend = newPod(t, haproxytest.Newest(t), connectLocal), echo(t)
	p.route("web", backend)
	p.apply(dataplane.ModeReload)
	return p, backend
}

// blockWrites stands in for a full disk: every write of the Pod's starts in this folder.
func (p *pod) blockWrites() (unblock func()) {
	private := filepath.Join(p.Dir, ".platen")
	require.NoError(p.t, os.RemoveAll(private))
	require.NoError(p.t, os.WriteFile(private, nil, 0o600))
	return func() { require.NoError(p.t, os.Remove(private)) }
}

func (p *pod) firstFile() string { return filepath.Join(p.Dir, p.bundle().Files[0].Path) }

func TestAReloadLoadsNoFileThatWasEdited(t *testing.T) {
	for name, edit := range map[string]func(path string) error{
		"emptied": func(path string) error { return os.Truncate(path, 0) },
		"deleted": os.Remove,
		"a folder": func(path string) error {
			os.Remove(path)
			return os.Mkdir(path, 0o700)
		},
	} {
		t.Run(name, func(t *testing.T) {
			p, backend := servingPod(t)
			for _, f := range p.bundle().Files {
				require.NoError(t, edit(filepath.Join(p.Dir, f.Path)))
			}
			p.frontend = "description next"
			p.apply(dataplane.ModeReload)
			assert.Equal(t, backend, p.get(t, "web.test", "/").from)
		})
	}
}

func TestFilesAreRepairedForAnHAProxyThatCannotStart(t *testing.T) {
	p, _ := servingPod(t)
	require.NoError(t, os.Remove(filepath.Join(p.Dir, "haproxy.cfg")))
	p.Kill()
	awaitFiles(t, p.Dir, p.bundle())
}

func TestThePrivateFolderMayBeDeleted(t *testing.T) {
	p, _ := servingPod(t)
	require.NoError(t, os.RemoveAll(filepath.Join(p.Dir, ".platen")))
	p.frontend = "description next"
	p.applyWith(dataplane.Request{Deployment: dataplane.Deployment{Epoch: 2}}, dataplane.ModeReload)
}

func TestServersMoveWhileNoFileCanBeWritten(t *testing.T) {
	p, _ := servingPod(t)
	unblock := p.blockWrites()
	request := dataplane.Request{Deployment: dataplane.Deployment{Epoch: 2}}
	move := func(failure string) {
		t.Helper()
		next := echo(t)
		p.route("web", next)
		_, err := p.try(request)
		require.ErrorContains(t, err, failure)
		assert.Equal(t, next, p.get(t, "web.test", "/").from)
	}

	require.NoError(t, os.Remove(p.firstFile()))
	request.Verify = true
	move("repairing the files")
	request.Verify, p.frontend = false, "description next"
	move("writing the files")
	move("writing the files")

	unblock()
	p.applyWith(request, dataplane.ModeReload)
	awaitFiles(t, p.Dir, p.bundle())
}

func TestAReloadStandsThoughItCannotBeRecorded(t *testing.T) {
	p, _ := servingPod(t)
	state := filepath.Join(p.Dir, ".platen", "state.json")
	require.NoError(t, os.Remove(state))
	require.NoError(t, os.Mkdir(state, 0o700))
	next := echo(t)
	p.route("web", next)
	p.frontend = "description next"
	p.apply(dataplane.ModeReload)

	assert.Empty(t, p.applyWith(dataplane.Request{Verify: true}, dataplane.ModeNone).Drift)
	assert.Equal(t, next, p.get(t, "web.test", "/").from)
}
