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
