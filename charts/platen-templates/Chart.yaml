apiVersion: v2
name: platen-templates
description: An operator that makes Kubernetes objects from Go templates and Helm charts
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.34.0-0"
