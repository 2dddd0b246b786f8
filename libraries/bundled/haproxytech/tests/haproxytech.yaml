haproxytech-annotations:
  description: A header's value stays text, and raw configuration is refused unless it is allowed.
  extraContext:
    ingressPermissions: {allowRawHAProxyConfig: false}
  fixtures:
    ingresses:
      - metadata:
          namespace: shop
          name: web
          annotations:
            haproxy.org/response-set-header: 'X-Note "a %[src] b"'
            haproxy.org/load-balance: leastconn
            haproxy.org/backend-config-snippet: retries 77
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
    - {type: contains, target: 'map:settings.map', pattern: '(?m)^shop/web\|response set:X-Note:a%20%25%5Bsrc%5D%20b$'}
    - {type: contains, pattern: 'balance leastconn'}
    - {type: contains, target: events, pattern: 'InvalidAnnotation .*allowRawHAProxyConfig'}
