package merge

import (
	"cmp"
	"maps"
	"slices"
	"time"
)

// Duration is a Go duration string, such as "1m30s". Empty takes the default.
type Duration string

// Value returns the duration, or 0 if it is empty or malformed. In an assembled
// Spec it is neither.
func (d Duration) Value() time.Duration {
	v, _ := time.ParseDuration(string(d))
	return v
}

// Validator is a sidecar that checks rendered files over a Unix socket.
type Validator struct {
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	Name string `json:"name"`
	// +kubebuilder:validation:Pattern=`^/`
	SocketPath string `json:"socketPath"`
	// Globs of the files to check, such as "general/*.toml".
	// +kubebuilder:validation:MinItems=1
	Files []string `json:"files"`
	// Globs of the files to attach to every request.
	DataFiles []string `json:"dataFiles,omitempty"`
	// The time allowed for one file. Default 5000.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=60000
	TimeoutMs int `json:"timeoutMs,omitempty"`
	// Default 4.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=32
	MaxConnections int `json:"maxConnections,omitempty"`
}

// Logging sets how much the controller logs.
type Logging struct {
	// Empty leaves it to LOG_LEVEL.
	// +kubebuilder:validation:Enum="";TRACE;DEBUG;INFO;WARN;ERROR;trace;debug;info;warn;error
	Level string `json:"level,omitempty"`
}

// Controller holds the controller's own settings.
type Controller struct {
	// +optional
	LeaderElection LeaderElection `json:"leaderElection,omitzero"`
	// The least gap between background runs of haproxy -c. Default 1s.
	RenderGateInterval Duration `json:"renderGateInterval,omitempty"`
	// +optional
	ConfigPublishing ConfigPublishing `json:"configPublishing,omitzero"`
}

// LeaderElection configures the Lease that picks the deploying replica.
type LeaderElection struct {
	// Default true.
	Enabled *bool `json:"enabled,omitempty"`
	// Default "platen-leader".
	LeaseName string `json:"leaseName,omitempty"`
	// Default 30s.
	LeaseDuration Duration `json:"leaseDuration,omitempty"`
	// Default 20s.
	RenewDeadline Duration `json:"renewDeadline,omitempty"`
	// Default 5s.
	RetryPeriod Duration `json:"retryPeriod,omitempty"`
}

// IsEnabled returns Enabled, or its default.
func (l LeaderElection) IsEnabled() bool { return l.Enabled == nil || *l.Enabled }

// ConfigPublishing configures the objects that show the rendered output.
type ConfigPublishing struct {
	// Content of more bytes than this is compressed. Default 1048576.
	// +kubebuilder:validation:Minimum=0
	CompressionThreshold int64 `json:"compressionThreshold,omitempty"`
}

// Dataplane says how and where the output is deployed.
type Dataplane struct {
	// The agents' port. Default 5555.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=65535
	Port int `json:"port,omitempty"`
	// The least gap between reloads of one pod. Default 2s, at most 60s.
	MinDeploymentInterval Duration `json:"minDeploymentInterval,omitempty"`
	// How often pods are checked for drift. Default 60s.
	DriftPreventionInterval Duration `json:"driftPreventionInterval,omitempty"`
	// After this a deployment is retried. Default 30s.
	DeploymentTimeout Duration `json:"deploymentTimeout,omitempty"`
	// The least gap between writes of the published output. Default 10s.
	ConfigPublishInterval Duration `json:"configPublishInterval,omitempty"`
	// The time allowed for a reload. Default and at most 60s.
	ReloadVerificationTimeout Duration `json:"reloadVerificationTimeout,omitempty"`
	// The time allowed for one apply to one pod. Default 2m.
	SyncTimeout Duration `json:"syncTimeout,omitempty"`

	// Default /etc/haproxy/maps.
	MapsDir string `json:"mapsDir,omitempty"`
	// Default /etc/haproxy/ssl.
	SSLCertsDir string `json:"sslCertsDir,omitempty"`
	// Default /etc/haproxy/general.
	GeneralStorageDir string `json:"generalStorageDir,omitempty"`
	// Default /etc/haproxy/secrets.
	SecretsDir string `json:"secretsDir,omitempty"`
	// Default /etc/haproxy/haproxy.cfg.
	ConfigFile string `json:"configFile,omitempty"`
}

// WithDefaults returns a copy of s in which every empty setting has its default.
// [Assemble] calls it; a Spec written as a Go literal may need it.
func (s *Spec) WithDefaults() *Spec {
	out := *s

	out.WatchedResources = maps.Clone(s.WatchedResources)
	for alias, w := range out.WatchedResources {
		orDefault(&w.Store, StoreFull)
		orDefault(&w.DebounceInterval, "100ms")
		orDefault(&w.NamespacesSetting, "watchedResources."+alias+".namespaces")
		out.WatchedResources[alias] = w
	}
	out.Validators = slices.Clone(s.Validators)
	for i := range out.Validators {
		orDefault(&out.Validators[i].TimeoutMs, 5000)
		orDefault(&out.Validators[i].MaxConnections, 4)
	}
	orDefault(&out.TemplatingSettings.Engine, "scriggo")

	c := &out.Controller
	orDefault(&c.LeaderElection.LeaseName, "platen-leader")
	orDefault(&c.LeaderElection.LeaseDuration, "30s")
	orDefault(&c.LeaderElection.RenewDeadline, "20s")
	orDefault(&c.LeaderElection.RetryPeriod, "5s")
	orDefault(&c.RenderGateInterval, "1s")
	orDefault(&c.ConfigPublishing.CompressionThreshold, 1<<20)

	d := &out.Dataplane
	orDefault(&d.Port, 5555)
	orDefault(&d.MinDeploymentInterval, "2s")
	orDefault(&d.DriftPreventionInterval, "60s")
	orDefault(&d.DeploymentTimeout, "30s")
	orDefault(&d.ConfigPublishInterval, "10s")
	orDefault(&d.ReloadVerificationTimeout, "60s")
	orDefault(&d.SyncTimeout, "2m")
	orDefault(&d.MapsDir, "/etc/haproxy/maps")
	orDefault(&d.SSLCertsDir, "/etc/haproxy/ssl")
	orDefault(&d.GeneralStorageDir, "/etc/haproxy/general")
	orDefault(&d.SecretsDir, "/etc/haproxy/secrets")
	orDefault(&d.ConfigFile, "/etc/haproxy/haproxy.cfg")
	return &out
}

func orDefault[T comparable](field *T, fallback T) { *field = cmp.Or(*field, fallback) }
