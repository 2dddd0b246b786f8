{{- $values := .Values.haproxy }}
{{- if $values.enabled }}
{{- $name := print (include "platen.fullname" .) "-haproxy" }}
{{- $pod := list . "loadbalancer" $values }}
{{- $tls := include "platen.agentTLS" . | fromJson }}
{{- $agent := eq $values.transport "agent" }}
{{- $annotations := dict "kubectl.kubernetes.io/default-container" "haproxy" }}
---
apiVersion: apps/v1
kind: Deployment
{{ include "platen.metadata" (list . "loadbalancer" $name) }}
spec:
  {{- if not $values.autoscaling.enabled }}
  replicas: {{ $values.replicaCount }}
  {{- end }}
  minReadySeconds: {{ $values.minReadySeconds }}
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels:
      {{- include "platen.selector" $pod | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "platen.podLabels" $pod | nindent 8 }}
      annotations:
        {{- merge (dict) $values.podAnnotations $annotations | toYaml | nindent 8 }}
    spec:
      automountServiceAccountToken: false
      {{- include "platen.podSpec" $pod | nindent 6 }}
      initContainers:
        {{- include (ternary "platen.agent" "platen.dataplaneAPI" $agent) . | nindent 8 }}
        {{- with include "platen.sidecars" $pod }}
        {{- trim . | nindent 8 }}
        {{- end }}
      containers:
        - name: haproxy
          image: {{ printf "%s:%s" $values.image.repository ($values.image.tag | default .Values.haproxyVersion) | quote }}
          imagePullPolicy: {{ $values.image.pullPolicy }}
          workingDir: /etc/haproxy
          command: [haproxy, -W, -db, -S, "/run/platen/master.sock,mode,600", -f, /etc/haproxy/haproxy.cfg]
          {{- with $values.extraEnv }}
          env:
            {{- toYaml . | nindent 12 }}
          {{- end }}
          ports:
            - {name: http, containerPort: {{ $values.ports.http }}}
            - {name: https, containerPort: {{ $values.ports.https }}}
            - {name: stats, containerPort: {{ $values.ports.stats }}}
          {{- pick $values "readinessProbe" "livenessProbe" "resources" "securityContext" | toYaml | nindent 10 }}
          # The image's stop signal, SIGUSR1, then lets open requests finish.
          lifecycle:
            {{- if $agent }}
            preStop: {httpGet: {path: /drain, port: {{ $values.ports.agentMetrics }}}}
            {{- else }}
            preStop: {sleep: {seconds: {{ $values.drain.maxWaitSeconds }}}}
            {{- end }}
          volumeMounts:
            - {name: config, mountPath: /etc/haproxy}
            - {name: master-socket, mountPath: /run/platen}
            {{- with $values.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        - {name: config, emptyDir: {{ toJson $values.configVolume }}}
        # Apart from the files, since a deleted socket is the one thing that cannot be put back.
        - {name: master-socket, emptyDir: {medium: Memory}}
        - {name: tmp, emptyDir: {medium: Memory}}
        {{- if $tls }}
        - {name: agent-tls, secret: {secretName: {{ $tls.agent.secret }}, defaultMode: 288}} # 0440
        {{- end }}
        {{- with $values.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
{{- with $values.autoscaling }}
{{- include "platen.disruptionBudget" (list $ "loadbalancer" $values $name (ternary .minReplicas $values.replicaCount .enabled)) }}
{{- if .enabled }}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
{{ include "platen.metadata" (list $ "loadbalancer" $name) }}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: {{ $name }}}
  minReplicas: {{ .minReplicas }}
  maxReplicas: {{ .maxReplicas }}
  metrics:
    - type: ContainerResource
      containerResource:
        container: haproxy
        name: cpu
        target: {type: Utilization, averageUtilization: {{ .targetCPUUtilizationPercentage }}}
{{- end }}
{{- end }}
{{- end }}
