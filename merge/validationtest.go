package merge

const (
	// GlobalTest names the entry of validationTests that never runs and lies
	// under every other test.
	GlobalTest = "_global"
	// HAProxyPodsFixture is the key of fixtures that fills controller.haproxy_pods.
	HAProxyPodsFixture = "haproxy-pods"
)

// ValidationTest renders the templates from fixtures and checks the output.
type ValidationTest struct {
	Description string `json:"description,omitempty"`
	// The objects of each store, by alias.
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:validation:Type=object
	// +kubebuilder:pruning:PreserveUnknownFields
	Fixtures   map[string][]map[string]any `json:"fixtures,omitempty"`
	Assertions []Assertion                 `json:"assertions,omitempty"`
	// What http.Fetch finds.
	HTTPResources []HTTPResource `json:"httpResources,omitempty"`
	// The running servers, by backend and server name.
	CurrentServers map[string]map[string]Server `json:"currentServers,omitempty"`
	// The running configuration as text; currentServers is preferred.
	CurrentConfig string `json:"currentConfig,omitempty"`
	// The deployed files, by name.
	CurrentFiles map[string]string `json:"currentFiles,omitempty"`
	// The top layer of extraContext.
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:validation:Type=object
	// +kubebuilder:pruning:PreserveUnknownFields
	ExtraContext map[string]any `json:"extraContext,omitempty"`
	// Skip the test on an HAProxy older than this major.minor.
	MinHAProxyVersion string `json:"minHAProxyVersion,omitempty"`
	// Aliases of watches without which this test is dropped.
	Requires []string `json:"requires,omitempty"`
	// Fields, as alias.path, without which this test is dropped.
	RequiresFields []string `json:"requiresFields,omitempty"`
	// Enforce each watch's namespaces.
	UseDeploymentWatchScopes bool `json:"useDeploymentWatchScopes,omitempty"`
}

// HTTPResource is the answer to one URL in a test.
type HTTPResource struct {
	// +kubebuilder:validation:MinLength=1
	URL     string `json:"url"`
	Content string `json:"content,omitempty"`
	// The content has not been accepted yet.
	Pending bool `json:"pending,omitempty"`
}

// Server is a running server in a test.
type Server struct {
	Address string `json:"address"`
	Port    *int   `json:"port,omitempty"`
}

// The values of [Assertion.Type].
const (
	AssertHAProxyValid  = "haproxy_valid"
	AssertContains      = "contains"
	AssertNotContains   = "not_contains"
	AssertEquals        = "equals"
	AssertMatchCount    = "match_count"
	AssertMatchOrder    = "match_order"
	AssertNotExists     = "not_exists"
	AssertJSONPath      = "jsonpath"
	AssertDeterministic = "deterministic"
	AssertHTTP          = "http"
)

// Assertion is one check of a test's output.
type Assertion struct {
	// +kubebuilder:validation:Enum=haproxy_valid;contains;not_contains;equals;match_count;match_order;not_exists;jsonpath;deterministic;http
	Type        string `json:"type"`
	Description string `json:"description,omitempty"`
	// The output to look at; haproxy.cfg if empty.
	Target string `json:"target,omitempty"`
	// An RE2 pattern, for contains, not_contains and match_count.
	Pattern string `json:"pattern,omitempty"`
	// RE2 patterns, for match_order.
	Patterns []string `json:"patterns,omitempty"`
	// For equals, match_count and jsonpath.
	Expected *string `json:"expected,omitempty"`
	JSONPath string  `json:"jsonpath,omitempty"`
	// For http: the request to send through a real HAProxy.
	Request *HTTPRequest `json:"request,omitempty"`
	// For http: what must become of it.
	Expect *HTTPExpectation `json:"expect,omitempty"`
}

// HTTPRequest is the request of an http assertion.
type HTTPRequest struct {
	// +kubebuilder:validation:MinLength=1
	URL string `json:"url"`
	// Default GET.
	Method  string            `json:"method,omitempty"`
	Headers map[string]string `json:"headers,omitempty"`
}

// HTTPExpectation is what an http assertion demands. Empty fields demand nothing.
type HTTPExpectation struct {
	// The backend that serves the request.
	Backend string `json:"backend,omitempty"`
	// The status of the response.
	Status int `json:"status,omitempty"`
	// Headers of the response.
	Headers map[string]string `json:"headers,omitempty"`
	// The path that the backend receives.
	Path string `json:"path,omitempty"`
}
