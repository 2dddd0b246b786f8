nginx-ingress-annotations:
  description: Values go in maps, a broken allowlist denies the route, and NGINX's own configuration is reported.
  fixtures:
    ingresses:
      - metadata:
          namespace: shop
          name: web
          annotations:
            nginx.ingress.kubernetes.io/rewrite-target: /$1
            nginx.ingress.kubernetes.io/proxy-body-size: 1k
            nginx.ingress.kubernetes.io/allowlist-source-range: office
            nginx.ingress.kubernetes.io/configuration-snippet: 'gzip on;'
        spec:
          rules:
            - host: shop.example.com
              http:
                paths:
                  - {path: '/api/(.*)', pathType: ImplementationSpecific, backend: {service: {name: web, port: {number: 80}}}}
    services:
      - metadata: {namespace: shop, name: web}
        spec: {ports: [{name: http, port: 80}]}
  assertions:
    - {type: contains, target: 'map:patterns.map', pattern: '(?m)^shop\.example\.com\|1 BACKEND:.*,deny,'}
    - {type: contains, target: 'map:settings.map', pattern: '(?m)^shop/web\|body\.max 1024$'}
    - {type: contains, target: 'map:settings.map', pattern: '(?m)^shop/web\|rewrite full::/\{1\}$'}
    - {type: contains, target: events, pattern: 'UnsupportedAnnotation .*configuration-snippet'}
