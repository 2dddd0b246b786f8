# In a cluster the chart makes the GatewayClass "platen". With -f, Gateways of any class are served.
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata:
  name: edge
spec:
  gatewayClassName: platen
  listeners:
    - name: http
      protocol: HTTP
      port: 80
