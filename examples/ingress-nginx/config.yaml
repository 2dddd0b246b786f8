apiVersion: haproxy-haptic.org/v1alpha1
kind: HAProxyTemplateConfig
metadata: {name: ingress-nginx}
spec:
  libraryRefs:
    - {name: base, revision: bundled}
    - {name: ssl, revision: bundled}
    - {name: ingress, revision: bundled}
    - {name: nginx-ingress, revision: bundled}

  templatingSettings:
    extraContext:
      # Take the Ingresses as they are, with their class.
      ingressClass: {name: nginx}
      # As ingress-nginx does unasked, redirect the hosts under spec.tls to HTTPS.
      ingressDefaultSSLRedirect: tls

  templateSnippets:
    # In place of the shop's configuration-snippet, which holds NGINX's syntax.
    frontend-filters-450-frame-options:
      template: |
        http-after-response set-header X-Frame-Options DENY if { var(txn.route) -m str default/shop }

  podSelector:
    matchLabels: {app: haproxy}

  validationTests:
    frame-options:
      description: The shop keeps the header that its NGINX snippet set
      fixtures:
        ingresses:
          - metadata: {namespace: default, name: shop}
            spec:
              ingressClassName: nginx
              defaultBackend: {service: {name: web, port: {number: 80}}}
      assertions:
        - type: http
          request: {url: "http://shop.test/"}
          expect: {headers: {X-Frame-Options: DENY}}
