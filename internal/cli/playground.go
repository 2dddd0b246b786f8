package cli

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/platen-ingress/platen/dataplane/sandbox"
	"github.com/platen-ingress/platen/internal/document"
	"github.com/platen-ingress/platen/internal/httpserve"
	"github.com/platen-ingress/platen/internal/playground"
	"github.com/platen-ingress/platen/k8sstore/files"
)

type playgroundFlags struct {
	paths     []string
	schemaDir string
	target    target
	port      uint16
}

func newPlaygroundCommand() *cobra.Command {
	var flags playgroundFlags
	cmd := &cobra.Command{
		Use:   "playground",
		Short: "Edit templates and manifests in a browser, and see the output as you type",
		Long: `Serve the playground on 127.0.0.1, and print its link. It opens with examples, or
with a copy of the files that -f names, which it never writes.`,
		Example: `  platen playground
  platen playground -f manifests/`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return flags.run(cmd) },
	}
	flags.target.addFlags(cmd)
	f := cmd.Flags()
	f.StringArrayVarP(&flags.paths, "file", "f", nil, "the `path` of a manifest or a folder of them, or - for standard input; repeatable")
	f.StringVar(&flags.schemaDir, "schema-dir", os.Getenv("PLATEN_SCHEMA_DIR"), "a `folder` of CRDs or OpenAPI v3 schemas, added to the embedded ones ($PLATEN_SCHEMA_DIR)")
	f.Uint16Var(&flags.port, "port", 8484, "the `port` to listen on; 0 picks a free one")
	return cmd
}

func (f *playgroundFlags) run(cmd *cobra.Command) (err error) {
	ctx := cmd.Context()
	opts := playground.Options{Token: rand.Text(), SchemaDir: f.schemaDir}
	if opts.Version, err = f.target.version(ctx); err != nil {
		return err
	}
	if opts.Files, err = f.read(ctx, cmd.InOrStdin()); err != nil {
		return err
	}
	switch haproxy, err := sandbox.New(ctx, sandbox.Options{Binary: f.target.binary}); {
	case err == nil:
		opts.HAProxy = haproxy
	case f.target.binary == "" && errors.Is(err, exec.ErrNotFound):
		cmd.PrintErrln("note: with no haproxy on PATH, the playground renders but does not check or test")
	default:
		return err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", fmt.Sprint("127.0.0.1:", f.port))
	if err != nil {
		return fmt.Errorf("%w\nchoose another with --port", err)
	}
	fmt.Fprintf(cmd.OutOrStdout(), "http://%s/#%s\n", listener.Addr(), opts.Token)
	cmd.PrintErrln("Open that link in a browser. Ctrl-C stops the playground.")

	server := &http.Server{
		Handler: playground.Handler(opts), ReadHeaderTimeout: 10 * time.Second,
		BaseContext: func(net.Listener) context.Context { return ctx },
	}
	// The calls under way end with ctx, and get a moment to remove their scratch folders.
	return httpserve.Until(ctx, server, listener, 2*time.Second)
}

// read returns the files as they are written, faults included: those are for the page to show.
func (f *playgroundFlags) read(ctx context.Context, stdin io.Reader) (read []playground.File, err error) {
	var errs []error
	add := func(path string, data []byte) {
		text, err := document.Text(path, data)
		if errs = append(errs, err); !slices.ContainsFunc(read, func(f playground.File) bool { return f.Name == path }) {
			read = append(read, playground.File{Name: path, Text: text})
		}
	}
	for _, path := range f.paths {
		if path == "-" {
			data, err := io.ReadAll(io.LimitReader(stdin, 2*playground.MaxInput+4)) // UTF-16 shrinks by half
			add("stdin.yaml", data)
			errs = append(errs, err)
		} else {
			err := files.Walk(ctx, path, add)
			errs = append(errs, err)
		}
	}
	if playground.Size(read) > playground.MaxInput {
		return nil, fmt.Errorf("the inputs are larger than the playground's limit of %d MiB", playground.MaxInput>>20)
	}
	return read, errors.Join(errs...)
}
