apiVersion: v2
name: platen
description: An HAProxy ingress controller driven by templates that you own
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.34.0-0"
keywords: [haproxy, ingress, gateway-api]
