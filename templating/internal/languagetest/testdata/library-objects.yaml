# Laid over objects.yaml for the test of the loosely typed library.
ingresses:
  - metadata:
      namespace: shop
      name: admin
      creationTimestamp: "2025-01-01T00:00:00Z"
      annotations:
        example.com/allow: " 192.0.2.0/24, 198.51.100.7,,192.0.2.0/24"
        example.com/auth-secret: login
        example.com/check: "ON"
        example.com/maxconn: "101"
        example.com/ssl-redirect: "true"
        example.com/ssl-redirect-code: soon
        example.com/timeout-server: 90s
        example.com/timeout-connect: quickly
    spec:
      tls: [{hosts: [b.example, admin.example], secretName: admin.tls}]
      rules:
        - host: shop.example
          http:
            paths:
              - {path: /, pathType: Prefix, backend: {service: {name: web, port: {name: http}}}}
              - {path: /admin, pathType: Prefix, backend: {service: {name: web, port: {name: http}}}}
              - {path: /a b, pathType: Exact, backend: {service: {name: web, port: {name: http}}}}
        - host: "*.example"
          http:
            paths: [{pathType: ImplementationSpecific, backend: {service: {name: gone, port: {number: 1}}}}]
secrets:
  - metadata: {namespace: shop, name: admin.tls}
    data: {tls.crt: Y2VydA==, tls.key: a2V5}
