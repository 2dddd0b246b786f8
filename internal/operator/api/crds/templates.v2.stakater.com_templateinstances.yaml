---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: templateinstances.templates.v2.stakater.com
spec:
  group: templates.v2.stakater.com
  names:
    kind: TemplateInstance
    listKind: TemplateInstanceList
    plural: templateinstances
    singular: templateinstance
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.templateRef.name
      name: Template
      type: string
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v2alpha1
    schema:
      openAPIV3Schema:
        description: TemplateInstance asks for the objects of a Template.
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
            description: InstanceSpec names a Template and gives its parameters.
            properties:
              parameters:
                items:
                  description: Override gives a parameter its value, by exactly one
                    of value and valueFrom.
                  properties:
                    defaultValue:
                      description: Used if what valueFrom names is missing or may
                        not be read.
                      type: string
                    name:
                      type: string
                    value:
                      type: string
                    valueFrom:
                      description: ValueFrom has exactly one source.
                      properties:
                        configMapKeyRef:
                          description: KeyReference names a key of a Secret or a ConfigMap.
                          properties:
                            key:
                              type: string
                            name:
                              type: string
                            namespace:
                              description: Defaults to the instance's namespace.
                              type: string
                          required:
                          - key
                          - name
                          type: object
                        objectFieldRef:
                          description: FieldReference selects values in one object
                            or, with no name, in a list.
                          properties:
                            apiVersion:
                              type: string
                            jsonPath:
                              description: A JSONPath with a leading dot and no braces.
                                For a list it starts with .items.
                              type: string
                            kind:
                              type: string
                            name:
                              type: string
                            namespace:
                              description: Needed with a name, if the kind is namespaced.
                                A list without it spans all namespaces.
                              type: string
                            namespaceSelector:
                              description: Lists in the namespaces with these labels.
                              properties:
                                matchExpressions:
                                  description: matchExpressions is a list of label
                                    selector requirements. The requirements are ANDed.
                                  items:
                                    description: |-
                                      A label selector requirement is a selector that contains values, a key, and an operator that
                                      relates the key and values.
                                    properties:
                                      key:
                                        description: key is the label key that the
                                          selector applies to.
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
                          required:
                          - apiVersion
                          - jsonPath
                          - kind
                          type: object
                        secretKeyRef:
                          description: KeyReference names a key of a Secret or a ConfigMap.
                          properties:
                            key:
                              type: string
                            name:
                              type: string
                            namespace:
                              description: Defaults to the instance's namespace.
                              type: string
                          required:
                          - key
                          - name
                          type: object
                      type: object
                  required:
                  - name
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              serviceAccountRef:
                description: A ServiceAccount beside the instance, as which every
                  read and write is made.
                properties:
                  name:
                    minLength: 1
                    type: string
                required:
                - name
                type: object
              templateRef:
                description: TemplateReference names a Template.
                properties:
                  name:
                    minLength: 1
                    type: string
                  namespace:
                    description: Defaults to the instance's namespace.
                    type: string
                required:
                - name
                type: object
            required:
            - templateRef
            type: object
          status:
            description: InstanceStatus says what an instance has led to.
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
              firstAppliedAt:
                description: When all objects were first applied.
                format: date-time
                type: string
              matchedNamespaces:
                description: The first 100 namespaces that the parameters' selectors
                  match.
                items:
                  type: string
                maxItems: 100
                type: array
              observedGeneration:
                format: int64
                type: integer
              outputs:
                additionalProperties:
                  additionalProperties:
                    type: string
                  type: object
                description: The Template's outputs, by field and key.
                type: object
              outputsObservedAt:
                description: When the outputs last changed.
                format: date-time
                type: string
              phase:
                description: Ready or Failed.
                type: string
              renderedResources:
                description: The first 500 of the instance's objects.
                items:
                  description: RenderedResource is one of an instance's objects.
                  properties:
                    apiVersion:
                      type: string
                    kind:
                      type: string
                    name:
                      type: string
                    namespace:
                      type: string
                    observedGeneration:
                      format: int64
                      type: integer
                    status:
                      description: Empty, or Failed if the last apply or delete was.
                      type: string
                    uid:
                      type: string
                  required:
                  - apiVersion
                  - kind
                  - name
                  type: object
                maxItems: 500
                type: array
              resolvedParameters:
                items:
                  description: ResolvedParameter says where a parameter's value came
                    from.
                  properties:
                    fallbackReason:
                      description: AccessDenied, SourceNotFound or ResolutionFailed.
                      type: string
                    name:
                      type: string
                    usedDefault:
                      description: The instance's defaultValue stood in.
                      type: boolean
                    value:
                      description: Only with exposeInStatus, and never from a Secret.
                        An array or an object is given as JSON.
                      type: string
                    valueFrom:
                      description: ValueFrom has exactly one source.
                      properties:
                        configMapKeyRef:
                          description: KeyReference names a key of a Secret or a ConfigMap.
                          properties:
                            key:
                              type: string
                            name:
                              type: string
                            namespace:
                              description: Defaults to the instance's namespace.
                              type: string
                          required:
                          - key
                          - name
                          type: object
                        objectFieldRef:
                          description: FieldReference selects values in one object
                            or, with no name, in a list.
                          properties:
                            apiVersion:
                              type: string
                            jsonPath:
                              description: A JSONPath with a leading dot and no braces.
                                For a list it starts with .items.
                              type: string
                            kind:
                              type: string
                            name:
                              type: string
                            namespace:
                              description: Needed with a name, if the kind is namespaced.
                                A list without it spans all namespaces.
                              type: string
                            namespaceSelector:
                              description: Lists in the namespaces with these labels.
                              properties:
                                matchExpressions:
                                  description: matchExpressions is a list of label
                                    selector requirements. The requirements are ANDed.
                                  items:
                                    description: |-
                                      A label selector requirement is a selector that contains values, a key, and an operator that
                                      relates the key and values.
                                    properties:
                                      key:
                                        description: key is the label key that the
                                          selector applies to.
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
                          required:
                          - apiVersion
                          - jsonPath
                          - kind
                          type: object
                        secretKeyRef:
                          description: KeyReference names a key of a Secret or a ConfigMap.
                          properties:
                            key:
                              type: string
                            name:
                              type: string
                            namespace:
                              description: Defaults to the instance's namespace.
                              type: string
                          required:
                          - key
                          - name
                          type: object
                      type: object
                  required:
                  - name
                  type: object
                type: array
              resolvedTemplateRef:
                description: ResolvedTemplate is the Template that was last used.
                properties:
                  generation:
                    format: int64
                    type: integer
                  name:
                    type: string
                  namespace:
                    type: string
                required:
                - generation
                - name
                - namespace
                type: object
              trackedGVKs:
                description: Where the instance may have objects. It is written before
                  they are.
                items:
                  description: TrackedKind is a kind of which an instance may have
                    objects.
                  properties:
                    group:
                      type: string
                    kind:
                      type: string
                    namespaces:
                      description: Where they are. Absent means anywhere.
                      items:
                        type: string
                      type: array
                    version:
                      type: string
                  required:
                  - kind
                  - version
                  type: object
                type: array
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
