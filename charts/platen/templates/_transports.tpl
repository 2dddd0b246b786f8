{{/*
The container through which the controller reaches HAProxy. It is a sidecar, so it
starts first and writes a first configuration, and it stops last.
*/}}

{{- define "platen.credentialsEnv" -}}
- {name: DATAPLANE_USERNAME, valueFrom: {secretKeyRef: {name: {{ include "platen.credentialsSecret" . }}, key: dataplane_username}}}
- {name: DATAPLANE_PASSWORD, valueFrom: {secretKeyRef: {name: {{ include "platen.credentialsSecret" . }}, key: dataplane_password}}}
{{- end }}

{{- define "platen.agent" -}}
{{- $values := .Values.haproxy }}
{{- $tls := include "platen.agentTLS" . | fromJson -}}
- name: agent
  restartPolicy: Always
  image: {{ include "platen.image" . | quote }}
  imagePullPolicy: {{ .Values.image.pullPolicy }}
  args:
    - agent
    - --listen=:{{ $values.ports.dataplane }}
    - --metrics-listen=:{{ $values.ports.agentMetrics }}
    - --master-socket=/run/platen/master.sock
    - --bootstrap-status=:{{ $values.ports.stats }}
    - --drain-quiet-period={{ $values.drain.quietPeriodSeconds }}s
    - --drain-max-wait={{ $values.drain.maxWaitSeconds }}s
    {{- if $tls }}
    - --tls-dir=/etc/platen/agent-tls
    - --tls-client-name={{ $tls.controller.name }}
    {{- end }}
    {{- range $values.agent.extraArgs }}
    - {{ quote . }}
    {{- end }}
  {{- with concat (ternary list (include "platen.credentialsEnv" . | fromYamlArray) (not (empty $tls))) $values.extraEnv }}
  env:
    {{- toYaml . | nindent 4 }}
  {{- end }}
  ports:
    - {name: dataplane, containerPort: {{ $values.ports.dataplane }}}
    - {name: agent-metrics, containerPort: {{ $values.ports.agentMetrics }}}
  # No readiness probe: HAProxy serves on while its agent is down.
  startupProbe: {httpGet: {path: /healthz, port: agent-metrics}, periodSeconds: 1, timeoutSeconds: 3, failureThreshold: 120}
  livenessProbe: {httpGet: {path: /healthz, port: agent-metrics}, periodSeconds: 10, timeoutSeconds: 5, failureThreshold: 6}
  resources: {{ toJson $values.agent.resources }}
  securityContext: {{ toJson $values.securityContext }}
  volumeMounts:
    - {name: config, mountPath: /etc/haproxy}
    - {name: master-socket, mountPath: /run/platen}
    - {name: tmp, mountPath: /tmp}
    {{- if $tls }}
    - {name: agent-tls, mountPath: /etc/platen/agent-tls, readOnly: true}
    {{- end }}
    {{- with $values.extraVolumeMounts }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
{{- end }}

{{- define "platen.dataplaneAPI" -}}
{{- $values := .Values.haproxy }}
{{- $image := $values.dataplaneAPI.image -}}
- name: dataplane-api
  restartPolicy: Always
  image: {{ printf "%s:%s" $image.repository ($image.tag | default .Values.haproxyVersion) | quote }}
  imagePullPolicy: {{ $image.pullPolicy }}
  workingDir: /etc/haproxy
  command:
    - sh
    - -euc
    - |
      umask 077
      mkdir -p maps ssl general
      test -e haproxy.cfg || cat > haproxy.cfg <<'END'
      frontend status
        mode http
        timeout client 10s
        bind :{{ $values.ports.stats }}
        http-request return status 200 if { path /healthz }
        http-request return status 503
      END
      # The users stay out of haproxy.cfg, so that no template can lock the controller out.
      # A value that was made from a file ends in a line break.
      { printf 'userlist controller\n'; printf '  user %s insecure-password %s' "$DATAPLANE_USERNAME" "$DATAPLANE_PASSWORD" | tr -d '\r\n'; echo; } > /tmp/users.cfg
      printf '#!/bin/sh\necho reload | socat -t 60 stdio /run/platen/master.sock\n' > /tmp/reload
      chmod u+x /tmp/reload
      touch /tmp/dataplaneapi.yaml
      exec dataplaneapi "$@"
    - dataplaneapi
  args:
    - -f=/tmp/dataplaneapi.yaml
    - --scheme=http
    - --host=0.0.0.0
    - --port={{ $values.ports.dataplane }}
    - --config-file=/etc/haproxy/haproxy.cfg
    - --userlist-file=/tmp/users.cfg
    - --master-worker-mode
    - --master-runtime=/run/platen/master.sock
    - --reload-cmd=/tmp/reload
    - --restart-cmd=/tmp/reload
    - --maps-dir=/etc/haproxy/maps
    - --ssl-certs-dir=/etc/haproxy/ssl
    - --general-storage-dir=/etc/haproxy/general
    - --transaction-dir=/tmp/transactions
    {{- range $values.dataplaneAPI.extraArgs }}
    - {{ quote . }}
    {{- end }}
  env:
    {{- concat (include "platen.credentialsEnv" . | fromYamlArray) $values.extraEnv | toYaml | nindent 4 }}
  ports:
    - {name: dataplane, containerPort: {{ $values.ports.dataplane }}}
  # The server needs HAProxy, so HAProxy must not wait for the server.
  startupProbe: {exec: {command: [test, -e, /tmp/dataplaneapi.yaml]}, periodSeconds: 1, timeoutSeconds: 3, failureThreshold: 120}
  resources: {{ toJson $values.dataplaneAPI.resources }}
  securityContext: {{ toJson $values.securityContext }}
  volumeMounts:
    - {name: config, mountPath: /etc/haproxy}
    - {name: master-socket, mountPath: /run/platen}
    - {name: tmp, mountPath: /tmp}
    {{- with $values.extraVolumeMounts }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
{{- end }}
