# These run whenever a configuration is loaded, with the user's snippets in it.
# So they assert only what such snippets have no reason to change.
base-empty-cluster:
  description: With no objects the configuration is valid, and the maps exist so that a first route needs no reload.
  assertions:
    - type: haproxy_valid
    - {type: contains, pattern: '(?m)^defaults http-backend from base$'}
    - {type: not_contains, target: 'map:path-prefix.map', pattern: 'shop\.example\.com'}

base-public-service:
  description: The public Service is made from its setting.
  extraContext:
    publicService: {create: true, namespace: platen, name: public, type: NodePort, selector: {app: haproxy}}
  assertions:
    - {type: contains, target: 'k8s:public-service', pattern: '"type":"NodePort"'}
    - {type: contains, target: 'k8s:public-service', pattern: '"port":443'}
