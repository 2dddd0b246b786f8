---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: haproxytemplatelibraries.haproxy-haptic.org
spec:
  group: haproxy-haptic.org
  names:
    categories:
    - platen
    kind: HAProxyTemplateLibrary
    listKind: HAProxyTemplateLibraryList
    plural: haproxytemplatelibraries
    shortNames:
    - htpllib
    singular: haproxytemplatelibrary
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.revision
      name: Revision
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          HAProxyTemplateLibrary holds templates and their tests, for a
          HAProxyTemplateConfig to merge through its libraryRefs.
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
            description: 'LibrarySpec is the content of a library: templates and their
              tests.'
            properties:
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
              revision:
                description: An opaque string that must equal the revision in the
                  config's libraryRefs.
                minLength: 1
                type: string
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
                description: Tests that must pass before this library is used, by
                  name.
                type: object
            required:
            - revision
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources: {}
