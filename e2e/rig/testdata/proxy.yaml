# A plain HAProxy in front of an echo server, using what the rig's kubelet offers.
apiVersion: v1
kind: Secret
metadata: {name: greeting}
stringData: {word: hello}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: proxy}
data:
  haproxy.cfg: |
    global
      maxconn 100
    defaults
      mode http
      timeout connect 30s
      timeout client 30s
      timeout server 30s
    listen proxy
      bind :80
      http-request set-header X-Greeting "$GREETING"
      server echo 10.96.0.80:80
---
apiVersion: v1
kind: Pod
metadata: {name: echo, labels: {app: echo}}
spec:
  containers:
    - name: echo
      image: echo
      ports: [{name: http, containerPort: 8080}]
      readinessProbe: {tcpSocket: {port: http}, periodSeconds: 1, timeoutSeconds: 30}
---
apiVersion: v1
kind: Service
metadata: {name: echo}
spec:
  clusterIP: 10.96.0.80
  selector: {app: echo}
  ports: [{port: 80, targetPort: http}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: proxy}
spec:
  selector: {matchLabels: {app: proxy}}
  template:
    metadata: {labels: {app: proxy}}
    spec:
      securityContext:
        fsGroup: 99
        sysctls: [{name: net.ipv4.ip_unprivileged_port_start, value: "0"}]
      initContainers:
        - name: copy
          image: haproxy:3.0
          command: [cp, /source/haproxy.cfg, /etc/haproxy/]
          volumeMounts: [{name: source, mountPath: /source}, {name: config, mountPath: /etc/haproxy}]
      containers:
        - name: haproxy
          image: haproxy:3.0
          args: [-W, -f, /etc/haproxy/haproxy.cfg]
          env:
            - {name: WORD, valueFrom: {secretKeyRef: {name: greeting, key: word}}}
            - {name: NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
            - {name: GREETING, value: $(WORD) $(NAMESPACE)}
          securityContext: {readOnlyRootFilesystem: true}
          readinessProbe: {httpGet: {port: 80}, periodSeconds: 1, timeoutSeconds: 30}
          lifecycle: {preStop: {exec: {command: [sh, -c, "test -s /greeting/word"]}}}
          volumeMounts: [{name: config, mountPath: /etc/haproxy}, {name: greeting, mountPath: /greeting}]
      volumes:
        - {name: source, configMap: {name: proxy}}
        - {name: config, emptyDir: {sizeLimit: 1Mi}}
        - {name: greeting, secret: {secretName: greeting, defaultMode: 0400}}
---
apiVersion: v1
kind: Service
metadata: {name: proxy}
spec:
  type: LoadBalancer
  selector: {app: proxy}
  ports: [{port: 80}]
