apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata:
  name: shop
spec:
  parentRefs:
    - name: edge
  hostnames: [shop.test]
  rules:
    - backendRefs:
        - {name: web, port: 80}

    # The backend gets /v2/orders for /api/orders.
    - matches:
        - path: {type: PathPrefix, value: /api}
      filters:
        - type: URLRewrite
          urlRewrite:
            path: {type: ReplacePrefixMatch, replacePrefixMatch: /v2}
      timeouts: {request: 10s}
      backendRefs:
        - {name: api, port: 80}

    # Those who ask for the preview get it in nine cases out of ten.
    - matches:
        - headers: [{name: X-Preview, value: "true"}]
      backendRefs:
        - {name: api, port: 80, weight: 9}
        - {name: web, port: 80, weight: 1}
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata:
  name: subdomains
spec:
  parentRefs:
    - name: edge
  hostnames: ["*.shop.test"]
  rules:
    - filters:
        - type: RequestRedirect
          requestRedirect: {hostname: shop.test, statusCode: 301}
