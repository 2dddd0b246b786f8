package inspect

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/platen-ingress/platen/internal/api"
	"github.com/platen-ingress/platen/internal/document"
	"github.com/platen-ingress/platen/internal/kube"
	"github.com/platen-ingress/platen/merge"
)

// A Severity grades a finding.
type Severity string

// The severities, mildest first.
const (
	OK      Severity = "ok"
	Warning Severity = "warning"
	Problem Severity = "problem"
)

// A Finding is the result of one check.
type Finding struct {
	Severity Severity `json:"severity"`
	Subject  string   `json:"subject"`
	Message  string   `json:"message"`
}

// maxEvents is how many Warning Events a diagnosis quotes.
const maxEvents = 10

type diagnosis struct {
	*Installation
	findings []Finding
}

func (d *diagnosis) note(severity Severity, subject, format string, args ...any) {
	d.findings = append(d.findings, Finding{severity, subject, fmt.Sprintf(format, args...)})
}

// unread notes a check that could not be made, and reports whether err is one.
func (d *diagnosis) unread(subject string, err error) bool {
	if apierrors.IsForbidden(err) {
		d.note(Warning, subject, "not checked: %v", err)
	} else if err != nil {
		d.note(Problem, subject, "%v", err)
	}
	return err != nil
}

// Diagnose follows a change from the CRDs to the pods, and says where it would stop.
func (in *Installation) Diagnose(ctx context.Context) []Finding {
	d := &diagnosis{Installation: in}
	d.checkCRDs(ctx)
	d.checkConfig(ctx)
	if config, err := in.config(ctx); err == nil { // else checkConfig has said why not
		spec := config.Spec.WithDefaults()
		d.checkLeader(ctx, spec.Controller.LeaderElection)
		d.checkPods(ctx, spec, d.checkOutput(ctx))
	}
	d.checkEvents(ctx)
	return d.findings
}

// checkCRDs finds fields that the API server would drop because its CRDs are older than this program.
func (d *diagnosis) checkCRDs(ctx context.Context) {
	const subject, schema = "CRDs", "spec.versions.0.schema.openAPIV3Schema"
	var stale []string
	for node, err := range document.Parse("crds", api.CRDs()) {
		if d.unread(subject, err) {
			return
		}
		own := gjson.ParseBytes(node.AppendJSON(nil))
		name := own.Get("metadata.name").Str
		live, err := d.client.Get(ctx, kube.CRDs.Ref("", name))
		if apierrors.IsNotFound(err) {
			stale = append(stale, name+" is missing")
		} else if d.unread(subject, err) {
			return
		} else if field := missingField(own.Get(schema), gjson.GetBytes(live, schema)); field != "" {
			stale = append(stale, name+" lacks "+field[1:])
		}
	}
	if len(stale) > 0 {
		d.note(Problem, subject, "%s; run: platen crds | kubectl apply --server-side -f -", strings.Join(stale, ", "))
	} else {
		d.note(OK, subject, "installed, with every field of this version")
	}
}

// missingField returns the first path, such as ".spec.maps", that own has and live has not.
func missingField(own, live gjson.Result) (path string) {
	own.Get("properties").ForEach(func(name, property gjson.Result) bool {
		if found := live.Get("properties." + gjson.Escape(name.Str)); !found.Exists() {
			path = "." + name.Str
		} else if below := missingField(property, found); below != "" {
			path = "." + name.Str + below
		}
		return path == ""
	})
	for _, element := range []string{"items", "additionalProperties"} {
		if path == "" && own.Get(element).Exists() {
			path = missingField(own.Get(element), live.Get(element))
		}
	}
	return path
}

func (d *diagnosis) checkConfig(ctx context.Context) {
	subject := "config " + d.Name
	if _, err := d.Merged(ctx); d.unread(subject, err) {
		return
	}
	var config api.HAProxyTemplateConfig
	if d.unread(subject, d.get(ctx, api.Configs, d.Name, &config)) {
		return
	}
	switch c := meta.FindStatusCondition(config.Status.Conditions, api.ConditionValidated); {
	case c == nil:
		d.note(Problem, subject, "no controller has judged it; is one running with --crd-name=%s?", d.Name)
	case c.ObservedGeneration != config.Generation:
		d.note(Warning, subject, "generation %d is not judged yet; the last verdict was on generation %d", config.Generation, c.ObservedGeneration)
	case c.Status == metav1.ConditionTrue:
		d.note(OK, subject, "generation %d is valid", config.Generation)
	default:
		d.note(Problem, subject, "%s: %s", c.Reason, cmp.Or(strings.Join(config.Status.ValidationErrors, "\n"), c.Message))
	}
}

func (d *diagnosis) checkLeader(ctx context.Context, settings merge.LeaderElection) {
	const subject = "leader"
	if !settings.IsEnabled() {
		d.note(OK, subject, "the election is off, so only one replica may run")
		return
	}
	switch leader, err := d.client.Leader(ctx, d.Namespace, settings.LeaseName); {
	case d.unread(subject, err):
	case leader == "":
		d.note(Problem, subject, "nobody holds Lease %s, so nothing is deployed; see the controllers' logs", settings.LeaseName)
	default:
		d.note(OK, subject, "%s holds Lease %s", leader, settings.LeaseName)
	}
}

// checkOutput returns the published configuration, or nil.
func (d *diagnosis) checkOutput(ctx context.Context) *api.HAProxyCfg {
	const subject = "output"
	var cfg, invalid api.HAProxyCfg
	name := api.CfgName(d.Name)
	if d.get(ctx, api.Cfgs, kube.Name(name, api.InvalidSuffix), &invalid) == nil {
		d.note(Problem, subject, "changes are not coming into force: %s", invalid.Status.ValidationError)
	}
	if err := d.get(ctx, api.Cfgs, name, &cfg); apierrors.IsNotFound(err) {
		d.note(Problem, subject, "nothing is published yet")
		return nil
	} else if d.unread(subject, err) {
		return nil
	}
	switch c := meta.FindStatusCondition(cfg.Status.Conditions, api.ConditionConfigValidated); {
	case c == nil:
		d.note(Warning, subject, "HAProxy has not checked it yet")
	case c.Status == metav1.ConditionTrue:
		d.note(OK, subject, "HAProxy accepts it")
	case meta.IsStatusConditionTrue(cfg.Status.Conditions, api.ConditionConfigPinned):
		d.note(Problem, subject, "pinned to the last render that HAProxy accepted: %s", c.Message)
	default:
		d.note(Problem, subject, "%s: %s", c.Reason, c.Message)
	}
	return &cfg
}

func (d *diagnosis) checkPods(ctx context.Context, spec *merge.Spec, cfg *api.HAProxyCfg) {
	selector := labels.Set(spec.PodSelector.MatchLabels).String()
	before := len(d.findings)
	err := d.client.List(ctx, kube.Selection{Resource: kube.Pods, Namespace: d.Namespace, LabelSelector: selector}, func(object []byte) error {
		if pod := gjson.ParseBytes(object); !pod.Get("metadata.deletionTimestamp").Exists() {
			d.checkPod(pod, cfg)
		}
		return nil
	})
	if !d.unread("pods", err) && len(d.findings) == before {
		d.note(Problem, "pods", "none in namespace %s has the labels %s", d.Namespace, selector)
	}
}

func (d *diagnosis) checkPod(pod gjson.Result, cfg *api.HAProxyCfg) {
	subject := "pod " + pod.Get("metadata.name").Str
	if phase := pod.Get("status.phase").Str; phase != "Running" {
		d.note(Problem, subject, "is %s", phase)
		return
	}
	i := -1
	if cfg != nil {
		i = slices.IndexFunc(cfg.Status.DeployedToPods, func(p api.PodDeployment) bool { return p.PodUID == pod.Get("metadata.uid").Str })
	}
	if i < 0 {
		d.note(Problem, subject, "no deployment to it is recorded")
		return
	}
	switch state := cfg.Status.DeployedToPods[i]; {
	case state.LastError != "":
		d.note(Problem, subject, "%d attempts in a row have failed: %s", state.ConsecutiveErrors, state.LastError)
	case state.Checksum != cfg.Spec.Checksum:
		d.note(Warning, subject, "does not serve the published configuration yet (%s)", strings.Join(append([]string{cmp.Or(state.Mode, "pending")}, state.Reasons...), "; "))
	case pod.Get(`status.conditions.#(type=="Ready").status`).Str != "True":
		d.note(Warning, subject, "is up to date, but not Ready")
	default:
		d.note(OK, subject, "is up to date and Ready")
	}
}

// checkEvents quotes what the controller has lately told the owners of objects.
func (d *diagnosis) checkEvents(ctx context.Context) {
	var found []Finding
	sel := kube.Selection{Resource: kube.Events, FieldSelector: "source=" + api.EventSource}
	err := d.client.List(ctx, sel, func(object []byte) error {
		event := gjson.ParseBytes(object)
		about := event.Get("involvedObject")
		if age := time.Since(event.Get("lastTimestamp").Time()); age < api.EventRefresh+time.Minute {
			found = append(found, Finding{
				Warning,
				about.Get("kind").Str + " " + strings.TrimPrefix(about.Get("namespace").Str+"/"+about.Get("name").Str, "/"),
				fmt.Sprintf("%s, %s ago: %s", event.Get("reason").Str, age.Round(time.Second), event.Get("message").Str),
			})
		}
		return nil
	})
	d.findings = append(d.findings, found[:min(len(found), maxEvents)]...)
	switch {
	case d.unread("events", err):
	case len(found) == 0:
		d.note(OK, "events", "no recent warnings")
	case len(found) > maxEvents:
		d.note(Warning, "events", "%d more; run: kubectl get events -A --field-selector %s", len(found)-maxEvents, sel.FieldSelector)
	}
}
