{{- $values := .Values.controller }}
{{- $name := print (include "platen.fullname" .) "-controller" }}
{{- $pod := list . "controller" $values }}
{{- $tls := include "platen.agentTLS" . | fromJson }}
{{- $selector := list }}
{{- range $key, $value := include "platen.selector" $pod | fromYaml }}
  {{- $selector = append $selector (print $key "=" $value) }}
{{- end }}
---
apiVersion: apps/v1
kind: Deployment
{{ include "platen.metadata" (list . "controller" $name) }}
spec:
  replicas: {{ $values.replicaCount }}
  strategy:
    {{- if dig "controller" "leaderElection" "enabled" true $values.config }}
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
    {{- else }}
    # With no election, two controllers must never run at once.
    type: Recreate
    {{- end }}
  selector:
    matchLabels:
      {{- include "platen.selector" $pod | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "platen.podLabels" $pod | nindent 8 }}
      annotations:
        {{- merge (dict) $values.podAnnotations (dict "kubectl.kubernetes.io/default-container" "controller") | toYaml | nindent 8 }}
    spec:
      serviceAccountName: {{ include "platen.serviceAccount" . }}
      {{- include "platen.podSpec" $pod | nindent 6 }}
      {{- if $values.sidecars }}
      initContainers:
        {{- include "platen.sidecars" $pod | trim | nindent 8 }}
      {{- end }}
      containers:
        - name: controller
          image: {{ include "platen.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - controller
            - --crd-name={{ $values.configName }}
            - --secret-name={{ include "platen.credentialsSecret" . }}
            - --debug-port={{ $values.ports.healthz }}
            - --transport={{ .Values.haproxy.transport }}
            {{- if $values.webhook.enabled }}
            - --webhook-cert-dir=/etc/platen/webhook-tls
            - --webhook-resource-admission-timeout={{ sub $values.webhook.timeoutSeconds 1 }}s
            {{- end }}
            {{- if $tls }}
            - --agent-tls-dir=/etc/platen/agent-tls
            - --agent-tls-server-name={{ $tls.agent.name }}
            {{- end }}
            {{- range $values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env:
            - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            - {name: POD_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
            - {name: CONTROLLER_POD_SELECTOR, value: {{ join "," $selector | quote }}}
            - {name: LOG_LEVEL, value: {{ quote $values.logLevel }}}
            - {name: METRICS_PORT, value: {{ quote $values.ports.metrics }}}
            - {name: WEBHOOK_PORT, value: {{ quote $values.ports.webhook }}}
            {{- with $values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - {name: healthz, containerPort: {{ $values.ports.healthz }}}
            - {name: metrics, containerPort: {{ $values.ports.metrics }}}
            {{- if $values.webhook.enabled }}
            - {name: webhook, containerPort: {{ $values.ports.webhook }}}
            {{- end }}
          {{- pick $values "startupProbe" "readinessProbe" "livenessProbe" "resources" "securityContext" | toYaml | nindent 10 }}
          {{- if and $values.webhook.enabled $values.shutdownDelaySeconds }}
          lifecycle:
            preStop: {sleep: {seconds: {{ $values.shutdownDelaySeconds }}}}
          {{- end }}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            - {name: validators, mountPath: {{ quote $values.validators.socketDir }}}
            {{- if $values.webhook.enabled }}
            - {name: webhook-tls, mountPath: /etc/platen/webhook-tls, readOnly: true}
            {{- end }}
            {{- if $tls }}
            - {name: agent-tls, mountPath: /etc/platen/agent-tls, readOnly: true}
            {{- end }}
            {{- with $values.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        # `haproxy -c` reads private keys from here, so it stays off the node's disk.
        - {name: tmp, emptyDir: {medium: Memory}}
        - {name: validators, emptyDir: {}}
        {{- if $values.webhook.enabled }}
        - {name: webhook-tls, secret: {secretName: {{ include "platen.webhookSecret" . }}, defaultMode: 288}} # 0440
        {{- end }}
        {{- if $tls }}
        - {name: agent-tls, secret: {secretName: {{ $tls.controller.secret }}, defaultMode: 288}} # 0440
        {{- end }}
        {{- with $values.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
---
apiVersion: v1
kind: Service
{{ include "platen.metadata" (list . "controller" $name) }}
spec:
  clusterIP: None
  # A replica that is not ready has the metrics that matter most.
  publishNotReadyAddresses: true
  selector:
    {{- include "platen.selector" $pod | nindent 4 }}
  ports:
    - {name: metrics, port: {{ $values.ports.metrics }}, targetPort: metrics}
{{- include "platen.disruptionBudget" (list . "controller" $values $name $values.replicaCount) }}
