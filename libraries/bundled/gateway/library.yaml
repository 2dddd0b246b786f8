order: 40
description: The Gateway API, with an address for each Gateway.
needs: [base, ssl]

# The templates read these through resource() and dig, so they load whichever CRDs and fields a cluster has.
watchedResources:
  gatewayclasses:
    apiVersions: [gateway.networking.k8s.io/v1, gateway.networking.k8s.io/v1beta1]
    resources: gatewayclasses
    indexBy: [metadata.name]
    optional: true
  gateways:
    apiVersions: [gateway.networking.k8s.io/v1, gateway.networking.k8s.io/v1beta1]
    resources: gateways
    indexBy: [metadata.namespace, metadata.name]
    optional: true
  listenersets:
    apiVersions: [gateway.networking.k8s.io/v1]
    resources: listenersets
    indexBy: [metadata.namespace, metadata.name]
    optional: true
  httproutes:
    apiVersions: [gateway.networking.k8s.io/v1, gateway.networking.k8s.io/v1beta1]
    resources: httproutes
    indexBy: [metadata.namespace, metadata.name]
    optional: true
    # Writing a route's status is a change too, and must not keep the next route waiting.
    debounceInterval: 10ms
  grpcroutes:
    apiVersions: [gateway.networking.k8s.io/v1]
    resources: grpcroutes
    indexBy: [metadata.namespace, metadata.name]
    optional: true
    debounceInterval: 10ms
  tlsroutes:
    apiVersions: [gateway.networking.k8s.io/v1, gateway.networking.k8s.io/v1alpha3, gateway.networking.k8s.io/v1alpha2]
    resources: tlsroutes
    indexBy: [metadata.namespace, metadata.name]
    optional: true
  tcproutes:
    apiVersions: [gateway.networking.k8s.io/v1, gateway.networking.k8s.io/v1alpha2]
    resources: tcproutes
    indexBy: [metadata.namespace, metadata.name]
    optional: true
  referencegrants:
    apiVersions: [gateway.networking.k8s.io/v1, gateway.networking.k8s.io/v1beta1]
    resources: referencegrants
    indexBy: [metadata.namespace, metadata.name]
    optional: true
  backendtlspolicies:
    apiVersions: [gateway.networking.k8s.io/v1, gateway.networking.k8s.io/v1alpha3]
    resources: backendtlspolicies
    indexBy: [metadata.namespace, metadata.name]
    optional: true
  namespaces:
    apiVersion: v1
    resources: namespaces
    indexBy: [metadata.name]
    ignoreFields: [metadata.annotations, spec, status]
  cabundles:
    apiVersion: v1
    resources: configmaps
    indexBy: [metadata.namespace, metadata.name]
    # A missing field never matches, so no other ConfigMap is kept.
    fieldSelector: data['ca.crt']!=none
statusWrites: [gatewayclasses, gateways, listenersets, httproutes, grpcroutes, tlsroutes, tcproutes, backendtlspolicies]
requires:
  gateway-tls-policy-version: [backendtlspolicies]

spec:
  templatingSettings:
    extraContext:
      gatewayClass: {name: "", controllerName: ""}
      gatewayService: {enabled: true, type: "", labels: {}, annotations: {}, spec: {}, podPorts: {first: 20000, last: 29999}}

  maps:
    gateway.map: {ordered: false, template: '{{ render_glob "map-gateway-*" }}'}

  k8sResources:
    gateway-services: {template: '{{ render "gateway-services" }}'}
