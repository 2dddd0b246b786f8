---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: haproxycfgs.haproxy-haptic.org
spec:
  group: haproxy-haptic.org
  names:
    categories:
    - platen
    kind: HAProxyCfg
    listKind: HAProxyCfgList
    plural: haproxycfgs
    shortNames:
    - hpcfg
    singular: haproxycfg
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="ConfigValidated")].status
      name: Validated
      type: string
    - jsonPath: .spec.checksum
      name: Checksum
      priority: 1
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          HAProxyCfg shows the haproxy.cfg that the controller rendered, with password
          hashes masked, and how far it has been deployed. Editing it has no effect.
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
            description: CfgSpec is the rendered haproxy.cfg.
            properties:
              checksum:
                description: '"sha256:" and the hash of the plain text.'
                type: string
              compressed:
                description: The content is compressed with zstd, then encoded as
                  base64.
                type: boolean
              content:
                type: string
              path:
                description: Where HAProxy finds the file.
                type: string
            required:
            - checksum
            - content
            - path
            type: object
          status:
            description: CfgStatus adds the files that belong with a haproxy.cfg.
            properties:
              auxiliaryFiles:
                description: The complete set of files. It is written after the files
                  themselves.
                properties:
                  crtListFiles:
                    items:
                      description: FileRef names the object that holds a file.
                      properties:
                        kind:
                          type: string
                        name:
                          type: string
                        namespace:
                          type: string
                      required:
                      - kind
                      - name
                      - namespace
                      type: object
                    type: array
                  generalFiles:
                    items:
                      description: FileRef names the object that holds a file.
                      properties:
                        kind:
                          type: string
                        name:
                          type: string
                        namespace:
                          type: string
                      required:
                      - kind
                      - name
                      - namespace
                      type: object
                    type: array
                  mapFiles:
                    items:
                      description: FileRef names the object that holds a file.
                      properties:
                        kind:
                          type: string
                        name:
                          type: string
                        namespace:
                          type: string
                      required:
                      - kind
                      - name
                      - namespace
                      type: object
                    type: array
                  secretFiles:
                    items:
                      description: FileRef names the object that holds a file.
                      properties:
                        kind:
                          type: string
                        name:
                          type: string
                        namespace:
                          type: string
                      required:
                      - kind
                      - name
                      - namespace
                      type: object
                    type: array
                  setID:
                    description: A hash of all these references.
                    type: string
                  sslCaFiles:
                    items:
                      description: FileRef names the object that holds a file.
                      properties:
                        kind:
                          type: string
                        name:
                          type: string
                        namespace:
                          type: string
                      required:
                      - kind
                      - name
                      - namespace
                      type: object
                    type: array
                  sslCertificates:
                    items:
                      description: FileRef names the object that holds a file.
                      properties:
                        kind:
                          type: string
                        name:
                          type: string
                        namespace:
                          type: string
                      required:
                      - kind
                      - name
                      - namespace
                      type: object
                    type: array
                required:
                - setID
                type: object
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
              deployedToPods:
                items:
                  description: PodDeployment is the state of one HAProxy pod.
                  properties:
                    checksum:
                      description: Equals spec.checksum when the pod is up to date.
                      type: string
                    consecutiveErrors:
                      type: integer
                    lastError:
                      description: Cleared by a successful deployment.
                      type: string
                    mode:
                      description: How the last change reached the pod.
                      enum:
                      - runtime
                      - file_only
                      - reload
                      - scheduled
                      - noop
                      - rejected
                      type: string
                    podName:
                      type: string
                    podRuntimeID:
                      description: Changes whenever one of the pod's containers starts
                        again.
                      type: string
                    podUID:
                      type: string
                    reasons:
                      description: Why it took that way, weightiest first.
                      items:
                        type: string
                      maxItems: 8
                      type: array
                  required:
                  - podName
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - podName
                x-kubernetes-list-type: map
              observedGeneration:
                format: int64
                type: integer
              validationError:
                description: Why this output was not deployed; only where the name
                  ends in "-invalid".
                type: string
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
