# The chart replaces the placeholder in each selector with the labels of its controllers or agents.
# Prometheus renames a metric's own "namespace" and "pod" labels to exported_*.
groups:
  - name: platen
    rules:
      - alert: PlatenNoLeader
        expr: (sum(platen_leader_election_is_leader{CONTROLLERS}) or vector(0)) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "No controller leads, so HAProxy gets no changes."
      - alert: PlatenNoHAProxyPods
        expr: platen_haproxy_fleet_size{CONTROLLERS} == 0 and platen_leader_election_is_leader{CONTROLLERS} == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "The leader finds no HAProxy pod. Check the pods and the config's podSelector."
      - alert: PlatenFleetNotConverged
        expr: platen_haproxy_fleet_converged{CONTROLLERS} < platen_haproxy_fleet_size{CONTROLLERS}
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Some HAProxy pods do not serve the newest configuration. `platen doctor` names them."
      - alert: PlatenConfigNotValidated
        expr: platen_config_validated{CONTROLLERS, status="True"} == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The newest configuration is not in force. The status of the HAProxyTemplateConfig says why."
      - alert: PlatenConfigRejected
        expr: increase(platen_config_rejected_total{CONTROLLERS}[10m]) > 0
        labels: {severity: info}
        annotations:
          summary: "The {{ $labels.validator }} validator rejected a configuration."
      - alert: PlatenConfigPinned
        expr: platen_config_pinned{CONTROLLERS} == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "HAProxy refuses each new render, so routes and endpoints are going stale."
      - alert: PlatenReconciliationFailing
        expr: increase(platen_reconciliation_errors_total{CONTROLLERS}[5m]) > 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "Renders fail with no object to blame, so routes and endpoints are going stale."
      - alert: PlatenInputRejected
        expr: max by (resource_type, exported_namespace, name) (platen_rejected_watched_inputs{CONTROLLERS}) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A change of {{ $labels.resource_type }} {{ $labels.exported_namespace }}/{{ $labels.name }} is held back. Its Events say why."
      - alert: PlatenApplyRejected
        expr: increase(platen_apply_rejected_total{CONTROLLERS}[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "Pod {{ $labels.exported_pod }} refused a configuration, and serves its previous one."
      - alert: PlatenRenderMismatch
        expr: increase(platen_render_drift_mismatches_total{CONTROLLERS}[1h]) > 0
        labels: {severity: warning}
        annotations:
          summary: "An incremental render differed from a full one. It has been healed, but this is a bug in Platen."
      - alert: PlatenEventsDropped
        expr: increase(platen_events_dropped_critical_total{CONTROLLERS}[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "The controller lost internal events, so status or metrics may be out of date."
      - alert: PlatenAgentInvariantViolated
        expr: increase(platen_agent_invariant_violations_total{AGENTS}[1h]) > 0
        labels: {severity: warning}
        annotations:
          summary: "The agent in {{ $labels.pod }} met a state that should be impossible. This is a bug in Platen."
