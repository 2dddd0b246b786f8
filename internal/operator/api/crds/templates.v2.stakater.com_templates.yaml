---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: templates.templates.v2.stakater.com
spec:
  group: templates.v2.stakater.com
  names:
    kind: Template
    listKind: TemplateList
    plural: templates
    singular: template
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .status.conditions[?(@.type=="DryRunRendered")].reason
      name: Dry run
      type: string
    - jsonPath: .spec.sync.mode
      name: Sync
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v2alpha1
    schema:
      openAPIV3Schema:
        description: Template describes objects that each of its TemplateInstances
          gets.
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
            description: TemplateSpec has exactly one of gotemplate and helm.
            properties:
              gotemplate:
                description: A Go text/template, with Sprig, that prints manifests.
                type: string
              helm:
                description: A Helm chart to render.
                properties:
                  chart:
                    description: Chart says where a chart is.
                    properties:
                      repository:
                        description: Repository names one version of a chart in a
                          repository.
                        properties:
                          auth:
                            description: RepositoryAuth names credentials.
                            properties:
                              secretRef:
                                description: A Secret beside the Template, with username
                                  and password, token, or .dockerconfigjson.
                                properties:
                                  name:
                                    minLength: 1
                                    type: string
                                required:
                                - name
                                type: object
                            required:
                            - secretRef
                            type: object
                          name:
                            description: The chart's name.
                            type: string
                          url:
                            description: An http, https or oci URL.
                            type: string
                          version:
                            description: An exact semantic version.
                            type: string
                        required:
                        - name
                        - url
                        - version
                        type: object
                    required:
                    - repository
                    type: object
                  releaseName:
                    description: Defaults to the instance's name.
                    maxLength: 53
                    type: string
                  valuesTemplate:
                    description: A template like gotemplate that prints a YAML map,
                      which is merged over the chart's values.
                    type: string
                  version:
                    description: The major version of Helm that the chart is told
                      of. Defaults to v3.
                    enum:
                    - v3
                    - v4
                    type: string
                required:
                - chart
                type: object
              outputs:
                description: Fields of the rendered objects to show in each instance's
                  status.
                items:
                  description: Output copies fields of rendered objects to status.outputs.FIELD.KEY.
                  properties:
                    fields:
                      items:
                        description: OutputField is one value to copy.
                        properties:
                          jsonPath:
                            description: A JSONPath in braces, such as {.spec.clusterIP}.
                            type: string
                          name:
                            description: Unique within the Template.
                            type: string
                        required:
                        - jsonPath
                        - name
                        type: object
                      minItems: 1
                      type: array
                    forEach:
                      description: |-
                        An array of objects: written out, the name of a parameter, or a template that prints one.
                        Templates in from and keyTemplate see an element's keys, and .__index.
                      x-kubernetes-preserve-unknown-fields: true
                    from:
                      description: One object, or with forEach one for each element.
                      properties:
                        apiVersion:
                          type: string
                        kind:
                          type: string
                        name:
                          description: A template.
                          type: string
                        namespace:
                          description: A template. In from it defaults to the instance's
                            namespace, and in fromAll to any.
                          type: string
                      required:
                      - apiVersion
                      - kind
                      - name
                      type: object
                    fromAll:
                      description: Every rendered object of a kind.
                      properties:
                        apiVersion:
                          type: string
                        kind:
                          type: string
                        namespace:
                          description: A template. In from it defaults to the instance's
                            namespace, and in fromAll to any.
                          type: string
                      required:
                      - apiVersion
                      - kind
                      type: object
                    keyTemplate:
                      description: A template for the key. Required with forEach.
                      type: string
                    name:
                      type: string
                  required:
                  - fields
                  - name
                  type: object
                maxItems: 50
                type: array
              parameters:
                items:
                  description: Parameter declares a key of .parameters.
                  properties:
                    disableOverride:
                      description: No instance may give a value.
                      type: boolean
                    exposeInStatus:
                      description: Show the value in the instance's status, unless
                        it came from a Secret.
                      type: boolean
                    name:
                      minLength: 1
                      type: string
                    required:
                      description: Each instance must give a value, and the default
                        is ignored.
                      type: boolean
                    type:
                      description: A value must be of this type or convert to it.
                        If absent, any value is taken as it is.
                      enum:
                      - string
                      - number
                      - bool
                      - array
                      - object
                      type: string
                    value:
                      description: The default.
                      x-kubernetes-preserve-unknown-fields: true
                  required:
                  - name
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              sync:
                description: Sync says how rendered objects are kept.
                properties:
                  ignoreFields:
                    description: Paths at which a difference is not drift, such as
                      spec.replicas or spec.ports[*].nodePort.
                    items:
                      type: string
                    type: array
                  mode:
                    description: |-
                      With off (the default) objects are applied once. With revert they follow every
                      change, and drift is undone. With strict a webhook refuses drift as well.
                    enum:
                    - "off"
                    - revert
                    - strict
                    type: string
                type: object
              targetNamespaces:
                description: The namespaces that may have instances. If absent, only
                  the Template's own.
                properties:
                  explicit:
                    description: ExplicitNamespaces admits what allow names, or everything
                      if it is absent, less what deny names.
                    properties:
                      allow:
                        description: NamespaceList names namespaces.
                        properties:
                          literal:
                            description: Names, or "*" for all.
                            items:
                              type: string
                            type: array
                        type: object
                      deny:
                        description: NamespaceList names namespaces.
                        properties:
                          literal:
                            description: Names, or "*" for all.
                            items:
                              type: string
                            type: array
                        type: object
                    type: object
                  selector:
                    description: Selects namespaces by their labels.
                    properties:
                      matchExpressions:
                        description: matchExpressions is a list of label selector
                          requirements. The requirements are ANDed.
                        items:
                          description: |-
                            A label selector requirement is a selector that contains values, a key, and an operator that
                            relates the key and values.
                          properties:
                            key:
                              description: key is the label key that the selector
                                applies to.
                              type: string
                            operator:
                              description: |-
                                operator represents a key's relationship to a set of values.
                                Valid operators are In, NotIn, Exists and DoesNotExist.
                              type: string
                            values:
                              description: |-
                                values is an array of string values. If the operator is In or NotIn,
                                the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                the values array must be empty. This array is replaced during a strategic
                                merge patch.
                              items:
                                type: string
                              type: array
                              x-kubernetes-list-type: atomic
                          required:
                          - key
                          - operator
                          type: object
                        type: array
                        x-kubernetes-list-type: atomic
                      matchLabels:
                        additionalProperties:
                          type: string
                        description: |-
                          matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                          map is equivalent to an element of matchExpressions, whose key field is "key", the
                          operator is "In", and the values array contains only "value". The requirements are ANDed.
                        type: object
                    type: object
                    x-kubernetes-map-type: atomic
                type: object
            type: object
            x-kubernetes-validations:
            - message: give exactly one of gotemplate and helm
              rule: has(self.gotemplate) != has(self.helm)
          status:
            description: TemplateStatus is the verdict on a Template.
            properties:
              conditions:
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
              observedGeneration:
                format: int64
                type: integer
              phase:
                description: Valid, Invalid (the spec is wrong) or Error (the chart
                  cannot be had or rendered).
                type: string
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
