apiVersion: v1
kind: Service
metadata:
  name: api
spec:
  ports:
    - name: http
      port: 80
---
# A cluster writes this from the Service's pods. Here it names a demo backend.
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata:
  name: api-1
  labels:
    kubernetes.io/service-name: api
addressType: IPv4
ports:
  - name: http
    port: 9002
endpoints:
  - addresses: [127.0.0.1]
