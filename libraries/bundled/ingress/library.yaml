order: 30
description: Routes, certificates and status for Ingresses.
needs: [base, ssl]

watchedResources:
  ingresses:
    apiVersion: networking.k8s.io/v1
    resources: ingresses
    indexBy: [metadata.namespace, metadata.name]
    enableValidationWebhook: true
  ingressclasses:
    apiVersion: networking.k8s.io/v1
    resources: ingressclasses
    indexBy: [metadata.name]
statusWrites: [ingresses]

spec:
  templatingSettings:
    extraContext:
      ingressClass: {name: "", controllerName: ""}
      ingressDefaultHTTPS: true
      ingressDefaultSSLRedirect: false
      ingressPermissions: {allowRawHAProxyConfig: false}
