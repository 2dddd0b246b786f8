haproxy-ingress-annotations:
  description: An address list with an exception becomes prefixes, and a missing Secret denies the route.
  fixtures:
    ingresses:
      - metadata:
          namespace: shop
          name: web
          annotations:
            haproxy-ingress.github.io/allowlist-source-range: '10.0.0.0/8, !10.1.0.0/16'
            haproxy-ingress.github.io/auth-secret: absent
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
    - {type: contains, target: 'map:ranges.map', pattern: 'shop/web\|allow\|40A in\nshop/web\|allow\|40A01 out\n'}
    - {type: contains, target: 'map:path-prefix.map', pattern: '(?m)^shop\.example\.com/ .*,deny,'}
    - {type: contains, target: events, pattern: 'UnusableSecret .* shop/web'}
