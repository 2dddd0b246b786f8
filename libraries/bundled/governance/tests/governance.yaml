governance-rules:
  description: A default satisfies a later rule, and a rejected Ingress is not served.
  extraContext:
    governance:
      rules:
        a-default: {path: $.metadata.labels.tier, default: bronze}
        b-required: {path: $.metadata.labels.tier, required: true}
        c-hosts: {path: '$.spec.rules[*].host', pattern: '.*\.example\.org'}
  fixtures:
    ingresses:
      - metadata:
          namespace: shop
          name: web
          annotations:
            example.com/note: none
        spec:
          rules:
            - host: shop.example.com
              http:
                paths:
                  - {path: '/', pathType: ImplementationSpecific, backend: {service: {name: web, port: {number: 80}}}}
    services:
      - metadata: {namespace: shop, name: web}
        spec: {ports: [{name: http, port: 80}]}
  assertions:
    - {type: not_contains, target: events, pattern: 'b-required'}
    - {type: contains, target: events, pattern: 'GovernanceRejected .* shop/web: rule c-hosts'}
    - {type: not_contains, target: 'map:path-prefix.map', pattern: 'shop/web'}
