---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: haproxytemplateconfigs.haproxy-haptic.org
spec:
  group: haproxy-haptic.org
  names:
    categories:
    - platen
    kind: HAProxyTemplateConfig
    listKind: HAProxyTemplateConfigList
    plural: haproxytemplateconfigs
    shortNames:
    - htplcfg
    - haptpl
    singular: haproxytemplateconfig
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.validationStatus
      name: Status
      type: string
    - jsonPath: .status.validationMessage
      name: Message
      priority: 1
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          HAProxyTemplateConfig is the configuration of one controller: what it
          watches, the templates that it renders, and the HAProxy pods that it serves.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: Spec says what to watch, what to render and how to deploy
              it.
            properties:
              controller:
                description: Controller holds the controller's own settings.
                properties:
                  configPublishing:
                    description: ConfigPublishing configures the objects that show
                      the rendered output.
                    properties:
                      compressionThreshold:
                        description: Content of more bytes than this is compressed.
                          Default 1048576.
                        format: int64
                        minimum: 0
                        type: integer
                    type: object
                  leaderElection:
                    description: LeaderElection configures the Lease that picks the
                      deploying replica.
                    properties:
                      enabled:
                        description: Default true.
                        type: boolean
                      leaseDuration:
                        description: Default 30s.
                        type: string
                      leaseName:
                        description: Default "platen-leader".
                        type: string
                      renewDeadline:
                        description: Default 20s.
                        type: string
                      retryPeriod:
                        description: Default 5s.
                        type: string
                    type: object
                  renderGateInterval:
                    description: The least gap between background runs of haproxy
                      -c. Default 1s.
                    type: string
                type: object
              credentialsSecretRef:
                description: The Secret that holds the agents' credentials.
                properties:
                  name:
                    minLength: 1
                    type: string
                  namespace:
                    description: Ignored.
                    type: string
                required:
                - name
                type: object
              dataplane:
                description: Dataplane says how and where the output is deployed.
                properties:
                  configFile:
                    description: Default /etc/haproxy/haproxy.cfg.
                    type: string
                  configPublishInterval:
                    description: The least gap between writes of the published output.
                      Default 10s.
                    type: string
                  deploymentTimeout:
                    description: After this a deployment is retried. Default 30s.
                    type: string
                  driftPreventionInterval:
                    description: How often pods are checked for drift. Default 60s.
                    type: string
                  generalStorageDir:
                    description: Default /etc/haproxy/general.
                    type: string
                  mapsDir:
                    description: Default /etc/haproxy/maps.
                    type: string
                  minDeploymentInterval:
                    description: The least gap between reloads of one pod. Default
                      2s, at most 60s.
                    type: string
                  port:
                    description: The agents' port. Default 5555.
                    maximum: 65535
                    minimum: 1
                    type: integer
                  reloadVerificationTimeout:
                    description: The time allowed for a reload. Default and at most
                      60s.
                    type: string
                  secretsDir:
                    description: Default /etc/haproxy/secrets.
                    type: string
                  sslCertsDir:
                    description: Default /etc/haproxy/ssl.
                    type: string
                  syncTimeout:
                    description: The time allowed for one apply to one pod. Default
                      2m.
                    type: string
                type: object
              files:
                additionalProperties:
                  description: File is the template of a general file.
                  properties:
                    postProcessing:
                      items:
                        description: PostProcessor rewrites the output of a template.
                        properties:
                          params:
                            additionalProperties:
                              type: string
                            description: '"pattern" and "replace" for regex_replace;
                              "source" for template.'
                            type: object
                          type:
                            enum:
                            - regex_replace
                            - template
                            type: string
                        required:
                        - params
                        - type
                        type: object
                      type: array
                    reloadOnPush:
                      description: Whether a change to this file reloads HAProxy.
                        Default true.
                      type: boolean
                    template:
                      minLength: 1
                      type: string
                  required:
                  - template
                  type: object
                description: General files, by file name.
                type: object
              haproxyConfig:
                description: The main template, which yields haproxy.cfg.
                properties:
                  postProcessing:
                    items:
                      description: PostProcessor rewrites the output of a template.
                      properties:
                        params:
                          additionalProperties:
                            type: string
                          description: '"pattern" and "replace" for regex_replace;
                            "source" for template.'
                          type: object
                        type:
                          enum:
                          - regex_replace
                          - template
                          type: string
                      required:
                      - params
                      - type
                      type: object
                    type: array
                  template:
                    minLength: 1
                    type: string
                required:
                - template
                type: object
              k8sResources:
                additionalProperties:
                  description: K8sResource is a template that yields Kubernetes objects
                    as YAML.
                  properties:
                    createOnlyFields:
                      description: Dotted paths whose rendered value is used only
                        at creation.
                      items:
                        type: string
                      type: array
                    postProcessing:
                      items:
                        description: PostProcessor rewrites the output of a template.
                        properties:
                          params:
                            additionalProperties:
                              type: string
                            description: '"pattern" and "replace" for regex_replace;
                              "source" for template.'
                            type: object
                          type:
                            enum:
                            - regex_replace
                            - template
                            type: string
                        required:
                        - params
                        - type
                        type: object
                      type: array
                    template:
                      minLength: 1
                      type: string
                  required:
                  - template
                  type: object
                description: Kubernetes objects to apply, by name.
                type: object
              libraryRefs:
                description: The libraries to merge, in order. This config is merged
                  last.
                items:
                  description: LibraryRef names a library in the config's namespace.
                  properties:
                    name:
                      minLength: 1
                      type: string
                    revision:
                      description: Must equal the library's spec.revision.
                      minLength: 1
                      type: string
                  required:
                  - name
                  - revision
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              logging:
                description: Logging sets how much the controller logs.
                properties:
                  level:
                    description: Empty leaves it to LOG_LEVEL.
                    enum:
                    - ""
                    - TRACE
                    - DEBUG
                    - INFO
                    - WARN
                    - ERROR
                    - trace
                    - debug
                    - info
                    - warn
                    - error
                    type: string
                type: object
              maps:
                additionalProperties:
                  description: Map is the template of an HAProxy map file.
                  properties:
                    ordered:
                      description: Whether the position of entries matters. Default
                        true.
                      type: boolean
                    postProcessing:
                      items:
                        description: PostProcessor rewrites the output of a template.
                        properties:
                          params:
                            additionalProperties:
                              type: string
                            description: '"pattern" and "replace" for regex_replace;
                              "source" for template.'
                            type: object
                          type:
                            enum:
                            - regex_replace
                            - template
                            type: string
                        required:
                        - params
                        - type
                        type: object
                      type: array
                    template:
                      minLength: 1
                      type: string
                  required:
                  - template
                  type: object
                description: HAProxy map files, by file name.
                type: object
              podSelector:
                description: Picks the HAProxy pods.
                properties:
                  matchLabels:
                    additionalProperties:
                      type: string
                    minProperties: 1
                    type: object
                required:
                - matchLabels
                type: object
              sslCertificates:
                additionalProperties:
                  description: Template is a template whose output is a file.
                  properties:
                    postProcessing:
                      items:
                        description: PostProcessor rewrites the output of a template.
                        properties:
                          params:
                            additionalProperties:
                              type: string
                            description: '"pattern" and "replace" for regex_replace;
                              "source" for template.'
                            type: object
                          type:
                            enum:
                            - regex_replace
                            - template
                            type: string
                        required:
                        - params
                        - type
                        type: object
                      type: array
                    template:
                      minLength: 1
                      type: string
                  required:
                  - template
                  type: object
                description: PEM files, by name.
                type: object
              templateSnippets:
                additionalProperties:
                  description: Snippet is a template that other templates render or
                    import.
                  properties:
                    incremental:
                      description: 'Refused: rendering is incremental without hints.'
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    requires:
                      description: Aliases of watches without which this snippet is
                        dropped.
                      items:
                        type: string
                      type: array
                    template:
                      minLength: 1
                      type: string
                  required:
                  - template
                  type: object
                description: Templates that other templates render or import, by name.
                maxProperties: 4096
                type: object
              templatingSettings:
                description: TemplatingSettings holds the values that templates can
                  read.
                properties:
                  engine:
                    enum:
                    - scriggo
                    type: string
                  extraContext:
                    description: Free-form values, seen by templates as extraContext.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  testExtraContext:
                    description: |-
                      What validationTests see in place of the config's own extraContext. In an
                      assembled Spec it is already laid over the libraries' extraContext.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                type: object
              validationTests:
                additionalProperties:
                  description: ValidationTest renders the templates from fixtures
                    and checks the output.
                  properties:
                    assertions:
                      items:
                        description: Assertion is one check of a test's output.
                        properties:
                          description:
                            type: string
                          expect:
                            description: 'For http: what must become of it.'
                            properties:
                              backend:
                                description: The backend that serves the request.
                                type: string
                              headers:
                                additionalProperties:
                                  type: string
                                description: Headers of the response.
                                type: object
                              path:
                                description: The path that the backend receives.
                                type: string
                              status:
                                description: The status of the response.
                                type: integer
                            type: object
                          expected:
                            description: For equals, match_count and jsonpath.
                            type: string
                          jsonpath:
                            type: string
                          pattern:
                            description: An RE2 pattern, for contains, not_contains
                              and match_count.
                            type: string
                          patterns:
                            description: RE2 patterns, for match_order.
                            items:
                              type: string
                            type: array
                          request:
                            description: 'For http: the request to send through a
                              real HAProxy.'
                            properties:
                              headers:
                                additionalProperties:
                                  type: string
                                type: object
                              method:
                                description: Default GET.
                                type: string
                              url:
                                minLength: 1
                                type: string
                            required:
                            - url
                            type: object
                          target:
                            description: The output to look at; haproxy.cfg if empty.
                            type: string
                          type:
                            enum:
                            - haproxy_valid
                            - contains
                            - not_contains
                            - equals
                            - match_count
                            - match_order
                            - not_exists
                            - jsonpath
                            - deterministic
                            - http
                            type: string
                        required:
                        - type
                        type: object
                      type: array
                    currentConfig:
                      description: The running configuration as text; currentServers
                        is preferred.
                      type: string
                    currentFiles:
                      additionalProperties:
                        type: string
                      description: The deployed files, by name.
                      type: object
                    currentServers:
                      additionalProperties:
                        additionalProperties:
                          description: Server is a running server in a test.
                          properties:
                            address:
                              type: string
                            port:
                              type: integer
                          required:
                          - address
                          type: object
                        type: object
                      description: The running servers, by backend and server name.
                      type: object
                    description:
                      type: string
                    extraContext:
                      description: The top layer of extraContext.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    fixtures:
                      description: The objects of each store, by alias.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    httpResources:
                      description: What http.Fetch finds.
                      items:
                        description: HTTPResource is the answer to one URL in a test.
                        properties:
                          content:
                            type: string
                          pending:
                            description: The content has not been accepted yet.
                            type: boolean
                          url:
                            minLength: 1
                            type: string
                        required:
                        - url
                        type: object
                      type: array
                    minHAProxyVersion:
                      description: Skip the test on an HAProxy older than this major.minor.
                      type: string
                    requires:
                      description: Aliases of watches without which this test is dropped.
                      items:
                        type: string
                      type: array
                    requiresFields:
                      description: Fields, as alias.path, without which this test
                        is dropped.
                      items:
                        type: string
                      type: array
                    useDeploymentWatchScopes:
                      description: Enforce each watch's namespaces.
                      type: boolean
                  type: object
                description: Tests that must pass before this configuration is used,
                  by name.
                type: object
              validators:
                description: Sidecars that check rendered files.
                items:
                  description: Validator is a sidecar that checks rendered files over
                    a Unix socket.
                  properties:
                    dataFiles:
                      description: Globs of the files to attach to every request.
                      items:
                        type: string
                      type: array
                    files:
                      description: Globs of the files to check, such as "general/*.toml".
                      items:
                        type: string
                      minItems: 1
                      type: array
                    maxConnections:
                      description: Default 4.
                      maximum: 32
                      minimum: 1
                      type: integer
                    name:
                      maxLength: 63
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      type: string
                    socketPath:
                      pattern: ^/
                      type: string
                    timeoutMs:
                      description: The time allowed for one file. Default 5000.
                      maximum: 60000
                      minimum: 1
                      type: integer
                  required:
                  - files
                  - name
                  - socketPath
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              watchedResources:
                additionalProperties:
                  description: Watch makes one resource type available to templates.
                  properties:
                    apiVersion:
                      description: The group and version. Give this or apiVersions.
                      type: string
                    apiVersions:
                      description: Candidates in order of preference; the first one
                        served is used.
                      items:
                        type: string
                      type: array
                    debounceInterval:
                      description: Spaces out bursts of changes. Default 100ms; "0"
                        for none.
                      type: string
                    enableValidationWebhook:
                      description: Check these objects on create and update.
                      type: boolean
                    fieldSelector:
                      description: One "path=value" condition, on any field.
                      type: string
                    ignoreFields:
                      description: Paths to cut, besides watchedResourcesIgnoreFields.
                      items:
                        type: string
                      type: array
                    indexBy:
                      description: The paths whose values are the keys of Fetch and
                        GetSingle.
                      items:
                        type: string
                      type: array
                    labelSelector:
                      description: A Kubernetes label selector.
                      type: string
                    namespaces:
                      description: The namespaces to watch; all if empty.
                      items:
                        type: string
                      type: array
                    namespacesSetting:
                      description: The setting to name when a template looks outside
                        the namespaces.
                      type: string
                    optional:
                      description: If no version is served, drop the watch and whatever
                        requires it.
                      type: boolean
                    resources:
                      description: The plural name, such as "ingresses".
                      minLength: 1
                      type: string
                    store:
                      description: '"full" (the default) keeps whole objects, "on-demand"
                        reads them on use.'
                      enum:
                      - full
                      - on-demand
                      type: string
                  required:
                  - resources
                  type: object
                description: The resources that templates can read, by alias.
                type: object
              watchedResourcesIgnoreFields:
                description: Paths that are cut from every watched object.
                items:
                  type: string
                type: array
            type: object
            x-kubernetes-validations:
            - message: podSelector is required
              rule: has(self.podSelector)
            - message: watchedResources needs at least one entry
              rule: has(self.watchedResources) && size(self.watchedResources) > 0
            - message: haproxyConfig or libraryRefs is required
              rule: has(self.haproxyConfig) || (has(self.libraryRefs) && size(self.libraryRefs)
                > 0)
          status:
            description: ConfigStatus is the verdict on a config together with its
              libraries.
            properties:
              conditions:
                description: The one condition is Validated.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              lastValidated:
                description: When a configuration last passed.
                format: date-time
                type: string
              observedGeneration:
                description: The generation of the config that was judged.
                format: int64
                type: integer
              validationErrors:
                description: Each fault that was found.
                items:
                  type: string
                type: array
              validationMessage:
                description: The verdict in one line.
                type: string
              validationStatus:
                enum:
                - Valid
                - Invalid
                - Unknown
                type: string
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
