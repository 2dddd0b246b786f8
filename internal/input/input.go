// Package input turns the -f flags that platen's commands share into a resolved
// Spec, its schemas and its stores.
package input

import (
	"context"
	"errors"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/platen-ingress/platen/k8sstore"
	"github.com/platen-ingress/platen/k8sstore/files"
	"github.com/platen-ingress/platen/k8sstore/schema"
	"github.com/platen-ingress/platen/merge"
)

// Options say where the inputs are.
type Options struct {
	// Paths are files, folders, or "-" for Stdin.
	Paths []string
	Stdin io.Reader
	// SchemaDir adds to the embedded schemas. If it is set, an optional watch
	// without a schema counts as not served.
	SchemaDir string
	// Class narrows the embedded default to one Ingress and Gateway class.
	Class string
	// ConfigOnly leaves the stores empty, and judges the config as a cluster
	// would: it must be deployable, and SchemaDir must have its required watches.
	ConfigOnly bool
}

// AddFlags gives cmd the flags -f, --schema-dir and --class.
func (o *Options) AddFlags(cmd *cobra.Command) { o.AddFlagsWithName(cmd, "file") }

// AddFlagsWithName is AddFlags with another long name for -f.
func (o *Options) AddFlagsWithName(cmd *cobra.Command, name string) {
	flags := cmd.Flags()
	flags.StringArrayVarP(&o.Paths, name, "f", nil, "the `path` of a manifest or a folder of them, or - for standard input; repeatable")
	flags.StringVar(&o.SchemaDir, "schema-dir", os.Getenv("PLATEN_SCHEMA_DIR"), "a `folder` of CRDs or OpenAPI v3 schemas, added to the embedded ones ($PLATEN_SCHEMA_DIR)")
	flags.StringVar(&o.Class, "class", "", "with the default config, use only the Ingresses and Gateways of this `class`")
	cobra.CheckErr(errors.Join(cmd.MarkFlagRequired(name), cmd.MarkFlagFilename(name, "yaml", "yml", "json"), cmd.MarkFlagDirname("schema-dir")))
}

// Inputs is what the files hold at one moment. It is read-only.
type Inputs struct {
	// Resolution has the Spec to render and its Schemas. It is the same pointer
	// for as long as the configuration and the schemas stay the same.
	*merge.Resolution
	// Config is the assembled config, before resolution.
	Config    *merge.Config
	Overrides []merge.Override
	// Default is set if Config is the embedded default.
	Default bool
	// Resources describes every resource type that has a schema.
	Resources *schema.Set
	// Bundled has the names of the embedded libraries that Config refers to.
	Bundled map[string]bool
	// Libraries are those that Config was assembled from.
	Libraries []*merge.Library
	// Stores has a snapshot for each watch, by alias.
	Stores map[string]*k8sstore.Snapshot
	// Warnings concern the files that were read since the previous Inputs.
	Warnings []error
}

// Readers returns Stores as a renderer takes them.
func (in *Inputs) Readers() map[string]k8sstore.Reader {
	readers := make(map[string]k8sstore.Reader, len(in.Stores))
	for alias, snapshot := range in.Stores {
		readers[alias] = snapshot
	}
	return readers
}

// Load reads the inputs once. The error joins every fault found.
func Load(ctx context.Context, opts Options) (*Inputs, error) {
	read, err := files.Read(ctx, opts.Paths, opts.Stdin)
	if err != nil {
		return nil, err
	}
	in, err := FromFiles(ctx, opts, read)
	if err == nil && len(read) == 0 {
		in.Warnings = append(in.Warnings, errors.New("no *.yaml, *.yml or *.json file in "+strings.Join(opts.Paths, ", ")))
	}
	return in, err
}

// FromFiles is Load for files that are parsed already. It ignores opts.Paths.
func FromFiles(ctx context.Context, opts Options, parsed []*files.File) (*Inputs, error) {
	l, err := newLoader(ctx, opts)
	if err != nil {
		return nil, err
	}
	in, err := l.apply(files.Update{Changed: parsed})
	if err != nil {
		return nil, err
	}
	return in, nil
}

// Follow calls apply with the inputs, and again after each change, until ctx
// ends. apply's error joins all that is wrong now; whatever is wrong keeps its
// last good content in Inputs, which is nil only until a valid config is seen.
func Follow(ctx context.Context, opts Options, apply func(*Inputs, error)) error {
	l, err := newLoader(ctx, opts)
	if err != nil {
		return err
	}
	return files.Follow(ctx, opts.Paths, opts.Stdin, func(u files.Update) { apply(l.apply(u)) })
}

type loader struct {
	opts    Options
	schemas *schema.Set // the embedded ones and SchemaDir's

	// By path: the files in the stores, the newer ones that the stores refused or
	// have not seen, and the newest of those that bear on the configuration.
	accepted, pending, configuring map[string]*files.File
	refusals                       map[string]error

	setup    *setup // the last good one
	setupErr error
	stores   *files.Stores
}

func newLoader(ctx context.Context, opts Options) (*loader, error) {
	schemas, err := loadSchemas(ctx, opts.SchemaDir)
	return &loader{
		opts: opts, schemas: schemas,
		accepted: map[string]*files.File{}, pending: map[string]*files.File{}, configuring: map[string]*files.File{},
		refusals: map[string]error{},
	}, err
}

func (l *loader) apply(u files.Update) (*Inputs, error) {
	reconfigure := l.setup == nil
	for _, path := range u.Removed {
		reconfigure = reconfigure || l.configuring[path] != nil
		delete(l.accepted, path)
		delete(l.pending, path)
		delete(l.configuring, path)
		delete(l.refusals, path)
	}
	for _, f := range u.Changed {
		reconfigure = reconfigure || l.configuring[f.Path] != nil || configures(f)
		delete(l.configuring, f.Path)
		delete(l.refusals, f.Path)
		if l.pending[f.Path] = f; configures(f) {
			l.configuring[f.Path] = f
		}
	}
	// The file that cannot be read may be the config, and the default must not stand in for it.
	if l.setup == nil && u.Broken != nil && len(l.configuring) == 0 {
		return nil, u.Broken
	}
	var warnings []error
	if reconfigure {
		warnings = l.reconfigure()
	}
	if l.setup == nil {
		return nil, errors.Join(u.Broken, l.setupErr)
	}

	errs := []error{u.Broken, l.setupErr}
	for _, f := range inOrder(l.pending) {
		if l.refusals[f.Path] == nil {
			warnings = append(warnings, l.put(f)...)
		}
		errs = append(errs, l.refusals[f.Path])
	}
	// Last, so that an object that moves between files keeps its identity.
	for _, path := range u.Removed {
		l.stores.Remove(path)
	}
	in := l.setup.Inputs
	in.Stores, in.Warnings = l.stores.Snapshots(), warnings
	return &in, errors.Join(errs...)
}

func (l *loader) put(f *files.File) (warnings []error) {
	if !l.opts.ConfigOnly {
		var err error
		if warnings, err = l.stores.Put(f); err != nil {
			l.refusals[f.Path] = err
			return warnings
		}
	}
	if len(f.Manifests) == 0 && !configures(f) {
		warnings = append(warnings, errors.New(f.Path+": holds no objects"))
	}
	l.accepted[f.Path] = f
	delete(l.pending, f.Path)
	return warnings
}

// reconfigure assembles the configuration again and, if it has changed, starts new stores.
func (l *loader) reconfigure() (warnings []error) {
	next, err := configure(inOrder(l.configuring), l.schemas, l.opts)
	if l.setupErr = err; err != nil || l.setup != nil && l.setup.equal(next) {
		return nil
	}
	stores, err := files.NewStores(next.Spec, next.Resources)
	if l.setupErr = err; err != nil {
		return nil
	}
	l.setup, l.stores = next, stores
	clear(l.refusals)
	for path, f := range l.accepted {
		if l.pending[path] == nil {
			l.pending[path] = f
		} else {
			_, _ = stores.Put(f) // a fallback for its successor, whose faults are the ones to report
		}
	}
	return next.Warnings
}

func inOrder(byPath map[string]*files.File) []*files.File {
	return slices.SortedFunc(maps.Values(byPath), (*files.File).Compare)
}
