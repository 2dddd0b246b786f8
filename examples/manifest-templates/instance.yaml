# An application team's side.
apiVersion: v1
kind: Secret
metadata:
  name: database
stringData:
  password: change-me
---
apiVersion: templates.v2.stakater.com/v2alpha1
kind: TemplateInstance
metadata:
  name: shop
  labels: {team: retail}
spec:
  templateRef: {name: app-settings, namespace: default}
  parameters:
    - {name: port, value: "9000"}
    - name: password
      valueFrom:
        secretKeyRef: {name: database, key: password}
