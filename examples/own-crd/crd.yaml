# Among the inputs, a CRD gives templates their types and objects their defaults.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: previews.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Preview, plural: previews}
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              required: [pullRequest, service]
              properties:
                pullRequest: {type: integer, minimum: 1}
                service: {type: string}
                port: {type: integer, default: 80}
