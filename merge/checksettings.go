package merge

import (
	"errors"
	"math"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/platen-ingress/platen/internal/fieldpath"
	"github.com/platen-ingress/platen/k8sstore"
)

var (
	dnsLabel     = regexp.MustCompile(`^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$`)
	groupVersion = regexp.MustCompile(`^([a-z0-9][-a-z0-9.]*/)?[a-z][-a-z0-9]*$`)
)

const forever = time.Duration(math.MaxInt64)

// checkSettings validates what only a config has. Its defaults are filled in.
func (s *source) checkSettings() {
	spec := s.spec
	if spec.CredentialsSecretRef != (SecretRef{}) {
		s.checkRequired("spec.credentialsSecretRef.name", spec.CredentialsSecretRef.Name != "")
	}
	for i, text := range spec.WatchedResourcesIgnoreFields {
		if _, err := fieldpath.Parse(text); err != nil {
			s.fail(index("spec.watchedResourcesIgnoreFields", i), "%v", err)
		}
	}
	each("spec.watchedResources", spec.WatchedResources, s.checkWatch)
	s.checkValidators()
	if level := spec.Logging.Level; level != "" {
		s.checkEnum("spec.logging.level", strings.ToUpper(level), "TRACE", "DEBUG", "INFO", "WARN", "ERROR")
	}
	s.checkController()
	s.checkDataplane()
}

func (s *source) checkWatch(field, alias string, w Watch) {
	if alias == "" || alias == HAProxyPodsFixture {
		s.fail(field, "the alias %q is reserved", alias)
	}
	if (w.APIVersion == "") == (len(w.APIVersions) == 0) {
		s.fail(field, "needs exactly one of apiVersion and apiVersions")
	}
	for _, version := range w.Candidates() {
		if !groupVersion.MatchString(version) {
			s.fail(field, "%q is not an API version such as v1 or networking.k8s.io/v1", version)
		}
	}
	if s.checkRequired(field+".resources", w.Resources != "") && !dnsLabel.MatchString(w.Resources) {
		s.fail(field+".resources", "%q is not a lower-case plural such as ingresses", w.Resources)
	}
	if len(w.IndexBy) == 0 {
		s.fail(field+".indexBy", "needs at least one path, for example [metadata.namespace, metadata.name]")
	}
	for i, namespace := range w.Namespaces {
		if !dnsLabel.MatchString(namespace) || slices.Index(w.Namespaces, namespace) < i {
			s.fail(index(field+".namespaces", i), "%q is not a valid namespace, or is listed twice", namespace)
		}
	}
	s.checkEnum(field+".store", w.Store, StoreFull, StoreOnDemand)
	s.checkDuration(field+".debounceInterval", w.DebounceInterval, 0, forever)

	// Unreadable global paths are reported once, and not again for each watch.
	opts := s.spec.StoreOptions(alias)
	global := slices.DeleteFunc(slices.Clone(s.spec.WatchedResourcesIgnoreFields), func(text string) bool {
		_, err := fieldpath.Parse(text)
		return err != nil
	})
	opts.IgnoreFields = w.IgnoreFields
	s.checkStore(opts, func(option string) string { return field + "." + option })
	s.checkStore(k8sstore.Options{IndexBy: w.IndexBy, IgnoreFields: global}, func(option string) string {
		if strings.HasPrefix(option, "ignoreFields") {
			return field + ".indexBy"
		}
		return ""
	})
}

// checkStore reports each fault in opts at the field that locate gives, if any.
func (s *source) checkStore(opts k8sstore.Options, locate func(option string) string) {
	_, err := k8sstore.New(opts)
	var joined interface{ Unwrap() []error }
	if !errors.As(err, &joined) {
		return
	}
	for _, err := range joined.Unwrap() {
		if fault, ok := errors.AsType[*k8sstore.OptionError](err); ok && locate(fault.Option) != "" {
			s.fail(locate(fault.Option), "%v", fault.Err)
		}
	}
}

func (s *source) checkValidators() {
	names := map[string]bool{}
	for i, v := range s.spec.Validators {
		field := index("spec.validators", i)
		if !dnsLabel.MatchString(v.Name) || names[v.Name] {
			s.fail(field+".name", "%q must be a unique name of lower-case letters, digits and hyphens", v.Name)
		}
		names[v.Name] = true
		s.checkAbsolute(field+".socketPath", v.SocketPath)
		s.checkRequired(field+".files", len(v.Files) > 0)
		s.checkGlobs(field+".files", v.Files)
		s.checkGlobs(field+".dataFiles", v.DataFiles)
		s.checkRange(field+".timeoutMs", v.TimeoutMs, 60000)
		s.checkRange(field+".maxConnections", v.MaxConnections, 32)
	}
}

func (s *source) checkController() {
	const field = "spec.controller."
	c := s.spec.Controller
	s.checkDuration(field+"renderGateInterval", c.RenderGateInterval, 0, forever)
	if c.ConfigPublishing.CompressionThreshold < 0 {
		s.fail(field+"configPublishing.compressionThreshold", "must not be negative")
	}
	faults := len(*s.errs)
	e := c.LeaderElection
	s.checkDuration(field+"leaderElection.leaseDuration", e.LeaseDuration, time.Second, forever)
	s.checkDuration(field+"leaderElection.renewDeadline", e.RenewDeadline, time.Millisecond, forever)
	s.checkDuration(field+"leaderElection.retryPeriod", e.RetryPeriod, time.Millisecond, forever)
	if len(*s.errs) == faults && (e.LeaseDuration.Value() <= e.RenewDeadline.Value() || e.RenewDeadline.Value() <= e.RetryPeriod.Value()) {
		s.fail(field+"leaderElection", "needs leaseDuration (%s) > renewDeadline (%s) > retryPeriod (%s)", e.LeaseDuration, e.RenewDeadline, e.RetryPeriod)
	}
}

func (s *source) checkDataplane() {
	const field = "spec.dataplane."
	d := s.spec.Dataplane
	s.checkRange(field+"port", d.Port, math.MaxUint16)
	s.checkDuration(field+"minDeploymentInterval", d.MinDeploymentInterval, 0, time.Minute)
	s.checkDuration(field+"driftPreventionInterval", d.DriftPreventionInterval, time.Millisecond, forever)
	s.checkDuration(field+"deploymentTimeout", d.DeploymentTimeout, time.Millisecond, forever)
	s.checkDuration(field+"configPublishInterval", d.ConfigPublishInterval, 0, forever)
	s.checkDuration(field+"reloadVerificationTimeout", d.ReloadVerificationTimeout, time.Millisecond, time.Minute)
	s.checkDuration(field+"syncTimeout", d.SyncTimeout, time.Millisecond, forever)
	s.checkAbsolute(field+"mapsDir", d.MapsDir)
	s.checkAbsolute(field+"sslCertsDir", d.SSLCertsDir)
	s.checkAbsolute(field+"generalStorageDir", d.GeneralStorageDir)
	s.checkAbsolute(field+"secretsDir", d.SecretsDir)
	s.checkAbsolute(field+"configFile", d.ConfigFile)
}

func (s *source) checkDuration(field string, text Duration, least, most time.Duration) {
	switch d, err := time.ParseDuration(string(text)); {
	case err != nil:
		s.fail(field, "%q is not a duration such as 500ms, 30s or 2m", text)
	case d < least:
		s.fail(field, "must be at least %s, not %s", least, text)
	case d > most:
		s.fail(field, "must be at most %s, not %s", most, text)
	}
}

func (s *source) checkRange(field string, n, most int) {
	if n < 1 || n > most {
		s.fail(field, "must be from 1 to %d, not %d", most, n)
	}
}

func (s *source) checkAbsolute(field, name string) {
	if !path.IsAbs(name) {
		s.fail(field, "%q is not an absolute path", name)
	}
}

func (s *source) checkGlobs(field string, globs []string) {
	for i, glob := range globs {
		if _, err := path.Match(glob, ""); err != nil || glob == "" {
			s.fail(index(field, i), "%q is not a valid glob", glob)
		}
	}
}
