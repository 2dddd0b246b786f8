# The objects that the tests, and the examples in the manual, can read.
ingresses:
  - metadata:
      namespace: shop
      name: web
      uid: uid-web
      generation: 3
      creationTimestamp: "2024-01-01T00:00:00Z"
      labels: {tier: front, team: blue}
      annotations: {example.com/port: "8080", example.com/auth: "user:pass:word"}
    spec:
      ingressClassName: platen
      tls: [{hosts: [shop.example], secretName: shop-tls}]
      rules:
        - host: Shop.Example
          http:
            paths:
              - {path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
              - {path: /api, pathType: Exact, backend: {service: {name: api, port: {name: http}}}}
        - http:
            paths:
              - {path: /any, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
  - metadata: {namespace: blog, name: posts, creationTimestamp: "2023-01-01T00:00:00Z"}
    spec:
      rules: [{host: blog.example}]
services:
  - metadata: {namespace: shop, name: web}
    spec: {ports: [{name: http, port: 80, targetPort: 8080}]}
  - metadata: {namespace: shop, name: api}
    spec: {ports: [{name: http, port: 8000, targetPort: http}]}
endpoints:
  - metadata: {namespace: shop, name: web-a, labels: {kubernetes.io/service-name: web}}
    addressType: IPv4
    ports: [{name: http, port: 8080}]
    endpoints:
      - {addresses: [192.0.2.1], conditions: {ready: true}, targetRef: {name: web-1}}
      - {addresses: [192.0.2.2], conditions: {ready: false}, targetRef: {name: web-2}}
  - metadata: {namespace: shop, name: web-b, labels: {kubernetes.io/service-name: web}}
    addressType: IPv4
    ports: [{name: http, port: 8080}]
    endpoints:
      - {addresses: [192.0.2.1], targetRef: {name: web-1}}
      - {addresses: [192.0.2.3]}
secrets:
  - metadata: {namespace: shop, name: login}
    data: {password: aHVudGVyMg==}
gateways:
  - metadata: {namespace: edge, name: public}
    spec:
      gatewayClassName: platen
      listeners: [{name: http, port: 80, protocol: HTTP}, {name: https, port: 443, protocol: HTTPS, hostname: shop.example}]
    status:
      conditions:
        - {type: Accepted, status: "True", reason: Accepted, message: "", lastTransitionTime: "2020-02-02T00:00:00Z"}
routes:
  - metadata: {namespace: shop, name: cart, labels: {app: cart}}
    spec:
      hostnames: [shop.example]
      rules:
        - matches: [{path: {type: PathPrefix, value: /}}, {path: {type: PathPrefix, value: /cart}}]
          backendRefs: [{name: web, port: 80, weight: 0}]
        - matches: [{path: {value: /a}, method: GET}, {path: {value: /b}, headers: [{name: x, value: "1"}]}]
          backendRefs: [{name: api, port: 8000}]
    status:
      parents:
        - parentRef: {name: public}
          controllerName: example.com/platen
          conditions:
            - {type: Accepted, status: "True", reason: Accepted, message: "", lastTransitionTime: "2021-03-03T00:00:00Z"}
pods:
  - metadata: {namespace: edge, name: haproxy-0}
    status: {podIP: 192.0.2.100}
  - metadata: {namespace: edge, name: haproxy-1}
    status: {podIP: 192.0.2.101}
