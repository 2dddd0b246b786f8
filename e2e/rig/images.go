package rig

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/platen-ingress/platen/internal/kubetest"
)

// An Image stands for a container image. Its file system is the host's /usr,
// read-only and without /usr/local, plus Files and Links.
type Image struct {
	Entrypoint []string
	// Files maps paths in the container to files or folders of the host.
	Files map[string]string
	// Links maps paths in the container to the targets of symbolic links.
	Links map[string]string
	// User applies where the pod names none.
	User int64
	// StopSignal defaults to SIGTERM.
	StopSignal syscall.Signal
}

// Images resolves an image by its last path element and its tag: "haproxy" and
// "3.4" for a.example/library/haproxy:3.4.
type Images map[string]func(tag string) (Image, error)

func (images Images) resolve(reference string) (Image, error) {
	reference, _, _ = strings.Cut(reference, "@")
	name, tag, _ := strings.Cut(filepath.Base(reference), ":")
	if image, ok := images[name]; ok {
		return image(tag)
	}
	return Image{}, fmt.Errorf("the rig has no image %q", name)
}

// StandardImages returns "haproxy", whose tag is a series such as 3.4; "platen",
// whose tag ends in -haproxy3.4 or the like and which needs Isolate(Platen); and
// "echo", which serves Echo on port 8080.
func StandardImages() Images {
	return Images{"haproxy": haproxyImage, "platen": platenImage, "echo": echoImage}
}

// ProgramImage returns an image that runs one program of the host.
func ProgramImage(path string) func(tag string) (Image, error) {
	inside := "/usr/local/bin/" + filepath.Base(path)
	return func(string) (Image, error) {
		return Image{Entrypoint: []string{inside}, Files: map[string]string{inside: path}, User: 65532}, nil
	}
}

// HAProxy returns the path of the installed HAProxy of a series such as 3.4.
func HAProxy(series string) (string, error) {
	dir, err := kubetest.CacheDir()
	if err != nil {
		return "", err
	}
	path := filepath.Join(dir, "haproxy-"+series, "bin", "haproxy")
	if _, err := os.Stat(path); err != nil {
		return "", fmt.Errorf("HAProxy %s: %w", series, kubetest.ErrNotInstalled)
	}
	return path, nil
}

// haproxyImage has the user and stop signal of the official image.
func haproxyImage(series string) (Image, error) {
	path, err := HAProxy(series)
	return Image{
		Entrypoint: []string{"haproxy"},
		Files:      map[string]string{"/opt/haproxy": filepath.Dir(filepath.Dir(path))},
		Links:      map[string]string{"/usr/local/sbin/haproxy": "/opt/haproxy/bin/haproxy"},
		User:       99,
		StopSignal: syscall.SIGUSR1,
	}, err
}

// platenImage mirrors the Dockerfile: the platen command on top of HAProxy's image.
func platenImage(tag string) (Image, error) {
	_, series, _ := strings.Cut(tag, "-haproxy")
	base, err := haproxyImage(series)
	image, _ := ProgramImage(Program("platen"))(tag)
	maps.Copy(image.Files, base.Files)
	image.Links = base.Links
	return image, err
}

func echoImage(string) (Image, error) {
	self, err := os.Executable()
	const inside = "/usr/local/bin/" + echoName
	return Image{Entrypoint: []string{inside}, Files: map[string]string{inside: self}, User: 65532}, err
}
