apiVersion: haproxy-haptic.org/v1alpha1
kind: HAProxyTemplateConfig
metadata: {name: custom-snippet}
spec:
  libraryRefs:
    - {name: base, revision: bundled}
    - {name: ssl, revision: bundled}
    - {name: ingress, revision: bundled}

  templateSnippets:
    # Its name puts it in each frontend, after routing. txn.route is then NAMESPACE/NAME.
    frontend-filters-250-maintenance:
      template: |
        http-request set-var(txn.maintenance) var(txn.route),map(maps/maintenance.map),url_dec
        http-request return status 503 content-type text/plain lf-string "%[var(txn.maintenance)]\n" hdr Retry-After 600 if { var(txn.maintenance) -m found }

  maps:
    # The messages live in a map, so that changing one needs no reload.
    maintenance.map:
      ordered: false
      template: |
        {% for ingress in resources.ingresses.List() %}
          {% if message := ingress.metadata.annotations["example.com/maintenance"]; message != "" %}
        {{ ingress.metadata.namespace }}/{{ ingress.metadata.name }} {{ escape_map(abbreviate(message, 200)) }}
          {% end %}
        {% end %}

  podSelector:
    matchLabels: {app: haproxy}

  validationTests:
    maintenance:
      description: The annotation closes its own Ingress, and no other
      fixtures:
        ingresses:
          - metadata: {namespace: demo, name: closed, annotations: {example.com/maintenance: "Back at 5 # 100%"}}
            spec:
              rules: [{host: closed.test}]
              defaultBackend: {service: {name: web, port: {number: 80}}}
          - metadata: {namespace: demo, name: open}
            spec:
              rules: [{host: open.test}]
              defaultBackend: {service: {name: web, port: {number: 80}}}
        services:
          - metadata: {namespace: demo, name: web}
            spec: {ports: [{port: 80}]}
        endpoints:
          - metadata: {namespace: demo, name: web-1, labels: {kubernetes.io/service-name: web}}
            addressType: IPv4
            ports: [{port: 8080}]
            endpoints: [{addresses: [192.0.2.10]}]
      assertions:
        - type: http
          request: {url: "http://closed.test/"}
          expect: {status: 503, headers: {Retry-After: "600"}}
        - type: http
          request: {url: "http://open.test/"}
          expect: {status: 200}
