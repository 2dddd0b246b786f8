{{- $name := include "platen-templates.name" . -}}
apiVersion: apps/v1
kind: Deployment
{{ include "platen-templates.metadata" . }}
spec:
  replicas: {{ .Values.replicas | int }}
  selector:
    matchLabels: {{ include "platen-templates.selector" . }}
  template:
    metadata:
      labels: {{ include "platen-templates.selector" . }}
    spec:
      serviceAccountName: {{ $name }}
      enableServiceLinks: false
      securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
      {{- range $key, $value := pick .Values "imagePullSecrets" "nodeSelector" "tolerations" "affinity" }}
      {{- with $value }}
      {{ $key }}: {{ toJson . }}
      {{- end }}
      {{- end }}
      containers:
        - name: operator
          image: "{{ .Values.image.repository }}:{{ .Values.image.tag | default (print .Chart.AppVersion "-haproxy3.4") }}"
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          command: [platen-templates]
          args:
            - controller
            - --leader-elect
            - --lease={{ $name }}
            - --health-address=:8081
            - --workers={{ .Values.workers | int }}
            - --log-level={{ .Values.logLevel }}
            {{- range .Values.trustedNamespaces }}
            - {{ print "--trusted-namespace=" . | quote }}
            {{- end }}
            {{- range .Values.chartRepositories }}
            - {{ print "--chart-repository=" . | quote }}
            {{- end }}
            {{- if .Values.webhook.enabled }}
            - --webhook-cert-dir=/etc/webhook
            - --webhook-configuration={{ $name }}
            {{- end }}
          ports:
            - {name: health, containerPort: 8081}
            - {name: webhook, containerPort: 9443}
          readinessProbe:
            httpGet: {path: /readyz, port: health}
            periodSeconds: 2
          livenessProbe:
            httpGet: {path: /healthz, port: health}
            timeoutSeconds: 5
          resources: {{ toJson .Values.resources }}
          securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
          {{- if .Values.webhook.enabled }}
          volumeMounts:
            - {name: webhook, mountPath: /etc/webhook, readOnly: true}
      volumes:
        - name: webhook
          secret: {secretName: {{ $name }}}
          {{- end }}
