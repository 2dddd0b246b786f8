package controller

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/platen-ingress/platen/controller/internal/publish"
	"github.com/platen-ingress/platen/internal/task"
)

// adoptPublished lets the templates see the files that the last leader made.
func (c *controller) adoptPublished(ctx context.Context, it *iteration) error {
	published, err := publish.Load(ctx, c.client, it.Owner.Namespace, it.Owner.Name)
	switch {
	case errors.Is(err, publish.ErrIncomplete) || apierrors.IsForbidden(err): // waiting would not help
		c.log.Warn("The published files are ignored", "reason", err)
	case err != nil:
		return fmt.Errorf("read the published files: %w", err)
	case published != nil:
		it.pipeline.Adopt(*published)
	}
	return nil
}

// followPublished adopts each set of files that another replica commits. What
// templates keep in currentFiles would otherwise drift from the leader's, and
// the webhook would judge against a state that no pod has.
func (c *controller) followPublished(ctx context.Context, it *iteration) {
	s := it.Spec
	text := fmt.Sprint(s.HAProxyConfig, s.TemplateSnippets, s.Maps, s.Files, s.SSLCertificates, s.K8sResources)
	if !strings.Contains(text, "currentFiles") && !strings.Contains(text, "currentSensitiveFiles") {
		return // a template can reach them only by name
	}
	changed := make(chan struct{}, 1)
	defer task.Start(ctx, func(ctx context.Context) {
		publish.Watch(ctx, c.client, it.Owner.Namespace, it.Owner.Name, func() {
			select {
			case changed <- struct{}{}:
			default:
			}
		})
	})()

	var retry <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return
		case <-changed:
		case <-retry:
		}
		if retry = nil; c.health.leading.Load() {
			continue
		}
		published, err := publish.Load(ctx, c.client, it.Owner.Namespace, it.Owner.Name)
		if err != nil { // as when the leader prunes the set while it is being read
			c.log.Debug("The published files were not read", "error", err)
			retry = time.After(lastRetry)
		} else if published != nil && !c.health.leading.Load() {
			it.pipeline.Adopt(*published)
		}
	}
}
