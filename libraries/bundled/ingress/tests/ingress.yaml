ingress-routes:
  description: An Ingress becomes map entries, a backend with the ready endpoints, and a status. A younger rival is told that it has lost.
  extraContext:
    statusAddresses: [192.0.2.1]
  fixtures:
    ingresses:
      - metadata: {namespace: shop, name: web, creationTimestamp: "2020-01-01T00:00:00Z"}
        spec:
          rules:
            - host: shop.example.com
              http:
                paths:
                  - {path: /cart, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
                  - {path: /about, pathType: Exact, backend: {service: {name: web, port: {name: http}}}}
      - metadata: {namespace: shop, name: rival, creationTimestamp: "2021-01-01T00:00:00Z"}
        spec:
          rules:
            - host: shop.example.com
              http:
                paths:
                  - {path: /cart/, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
    services:
      - metadata: {namespace: shop, name: web}
        spec: {ports: [{name: http, port: 80, targetPort: 8080}]}
    endpoints:
      - metadata: {namespace: shop, name: web-1, labels: {kubernetes.io/service-name: web}}
        addressType: IPv4
        ports: [{name: http, port: 8080}]
        endpoints:
          - {addresses: [127.0.0.2], conditions: {ready: true}}
          - {addresses: [127.0.0.3], conditions: {ready: false}}
  assertions:
    - type: haproxy_valid
    - {type: contains, target: 'map:path-prefix.map', pattern: '(?m)^shop\.example\.com/cart/ BACKEND:shop_web_80\w*\|shop/web\|'}
    - {type: contains, target: 'map:path-exact.map', pattern: '(?m)^shop\.example\.com/about BACKEND:shop_web_80'}
    - {type: contains, pattern: 'server \S+ 127\.0\.0\.2:8080'}
    - {type: not_contains, pattern: '127\.0\.0\.3:8080'}
    - {type: contains, target: events, pattern: 'RouteConflict .* shop/rival: .* shop/web'}
    - {type: contains, target: 'status:shop/web:deployed', pattern: '192\.0\.2\.1'}
