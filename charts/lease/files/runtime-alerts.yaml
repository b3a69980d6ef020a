# Generated from dev/chart/runtime-alerts.yml by `make charts`.
groups:
  - name: watchbill-lease-runtime
    rules:
      - alert: WatchbillHasNoLeader
        expr: absent(watchbill_leading{job="watchbill-lease"} == 1)
        for: 5m
        labels: {severity: critical, service: lease}
        annotations:
          summary: No replica of the lease service is at work.
          action: Read its Pods' logs and /readyz, which name what it cannot reach or may not do.
      - alert: WatchbillReconcilesFail
        expr: sum by (controller) (rate(controller_runtime_reconcile_errors_total{job="watchbill-lease"}[5m])) > 0
        for: 15m
        labels: {severity: warning, service: lease}
        annotations:
          summary: The {{ $labels.controller }} controller keeps failing.
          action: Look for errors in the leader's log; each names the object and the cause.
      - alert: WatchbillSetsObjectsAside
        expr: sum by (resource, reason) (watchbill_set_aside_objects{job="watchbill-lease"}) > 0
        for: 5m
        labels: {severity: warning, service: lease}
        annotations:
          summary: The lease service cannot serve {{ $value }} {{ $labels.resource }} ({{ $labels.reason }}).
          action: Run `watchbill status`, which names each object and the cause, such as a webhook that is down.
