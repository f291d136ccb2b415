groups:
  - name: tocsin
    rules:
      - alert: TocsinOperatorDown
        expr: absent(tocsin_operator_leader == 1)
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: No operator leads. Pods keep working, but edits are not applied and status goes stale.
      - alert: TocsinResourceNotReady
        expr: sum by (namespace, kind, name) (tocsin_resource_state{state=~"reconciling|stalled"}) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.kind }} {{ $labels.namespace }}/{{ $labels.name }} is not ready. Its status says why."
      - alert: TocsinBusUnreachable
        expr: max by (namespace, kind, name) (tocsin_bus_connected) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "No pod of {{ $labels.kind }} {{ $labels.namespace }}/{{ $labels.name }} can reach its bus."
      - alert: TocsinEventsLost
        expr: sum by (namespace, sensor_name, reason) (increase(tocsin_bus_losses_total[15m])) > 0
        labels: {severity: critical}
        annotations:
          summary: "The bus lost data of Sensor {{ $labels.namespace }}/{{ $labels.sensor_name }}: {{ $labels.reason }}."
      - alert: TocsinStateLost
        expr: max by (namespace, kind, name) (tocsin_resource_loss{reason="JournalLost"}) > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.kind }} {{ $labels.namespace }}/{{ $labels.name }} lost its state in the last day."
      - alert: TocsinSensorLagging
        expr: sum by (namespace, sensor_name) (tocsin_sensor_lag_events) > 1000
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} events wait for Sensor {{ $labels.namespace }}/{{ $labels.sensor_name }}."
      - alert: TocsinFiringsFailed
        expr: sum by (namespace, sensor_name) (tocsin_failed_firings) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: >-
            Sensor {{ $labels.namespace }}/{{ $labels.sensor_name }} keeps {{ $value }} failed firings.
            See them with tocsin failed list.
      - alert: TocsinKeysEvicted
        expr: sum by (namespace, sensor_name) (increase(tocsin_keys_evicted_total[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "Sensor {{ $labels.namespace }}/{{ $labels.sensor_name }} forgets keys, as it has reached maxKeys."
      - alert: TocsinFiringsPending
        expr: >-
          sum by (namespace, sensor_name, trigger_name) (tocsin_pending_firings) > 1000
          or (
            sum by (namespace, sensor_name, trigger_name) (tocsin_pending_firings) > 0
            unless sum by (namespace, sensor_name, trigger_name) (rate(tocsin_action_triggered_total[10m])) > 0
          )
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $value }} firings wait for trigger {{ $labels.trigger_name }} of Sensor
            {{ $labels.namespace }}/{{ $labels.sensor_name }}, which is slow, failing or suspended.
      - alert: TocsinAttemptsFailing
        expr: >-
          sum by (namespace, sensor_name, trigger_name) (rate(tocsin_action_failed_total[10m]))
          > sum by (namespace, sensor_name, trigger_name) (rate(tocsin_action_triggered_total[10m])) / 9
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: >-
            Over a tenth of the attempts of trigger {{ $labels.trigger_name }} of Sensor
            {{ $labels.namespace }}/{{ $labels.sensor_name }} fail.
      - alert: TocsinWebhooksRefused
        # Requests for other paths are left out, since every public address gets those.
        expr: >-
          sum by (namespace, eventsource_name, event_name, reason) (rate(tocsin_source_events_dropped_total{
            reason=~"unauthorized|too_large|too_deep|too_slow|malformed|busy|bus_full|bus_unavailable|secret_missing|not_running|internal_error"
          }[10m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: >-
            EventSource {{ $labels.namespace }}/{{ $labels.eventsource_name }} keeps refusing what is sent to
            {{ $labels.event_name }}: {{ $labels.reason }}.
      - alert: TocsinResourceDegraded
        # The reasons that are left out have alerts of their own.
        expr: >-
          max by (namespace, kind, name, reason) (tocsin_resource_degraded{
            reason!~"FiringsFailed|AttemptsFailing|BusFilling|BusFull|JournalLost|KeysEvicted|RolloutStopped"
          }) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.kind }} {{ $labels.namespace }}/{{ $labels.name }} is Degraded: {{ $labels.reason }}."
      - alert: TocsinRolloutStopped
        expr: max by (namespace, kind, name) (tocsin_resource_rollout{stage="failing"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The rollout has stopped: the new pods of {{ $labels.kind }} {{ $labels.namespace }}/{{ $labels.name }} fail."
      - alert: TocsinBusFilling
        expr: max by (namespace) (tocsin_bus_used_ratio) > 0.8
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "A bus of namespace {{ $labels.namespace }} is {{ $value | humanizePercentage }} full."
      - alert: TocsinBusFull
        expr: max by (namespace) (tocsin_bus_full) > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "A bus of namespace {{ $labels.namespace }} is full, and sources refuse events."
      - alert: TocsinBusServerDown
        expr: max by (namespace, eventbus_name, server) (tocsin_eventbus_up) == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Server {{ $labels.server }} of EventBus {{ $labels.namespace }}/{{ $labels.eventbus_name }} does not answer."
