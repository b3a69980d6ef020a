groups:
  - name: watchbill-canary
    rules:
      - alert: CanaryCheckFailing
        expr: max by (canary_namespace, canary_name, type, name) (canary_check) == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The check {{ $labels.name }} of {{ $labels.canary_namespace }}/{{ $labels.canary_name }} has failed for five minutes.
          action: Read the cause with `kubectl get canary -o wide`.
      - alert: CanaryCheckInvalid
        expr: sum by (canary_namespace, canary_name, name) (increase(canary_check_invalid_count[30m])) > 0
        labels: {severity: warning}
        annotations:
          summary: The check {{ $labels.name }} of {{ $labels.canary_namespace }}/{{ $labels.canary_name }} is Invalid, so nothing watches its target.
          action: Its status names the field or the flag that is missing.
      - alert: CanaryCheckUnknown
        expr: >-
          max by (canary_namespace, canary_name, type, name)
          (watchbill_canary_check_state{state="unknown"} unless on (key) watchbill_canary_check_skipped) == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The check {{ $labels.name }} of {{ $labels.canary_namespace }}/{{ $labels.canary_name }} has no current result, so nothing watches its target.
          action: Look for an earlier check of its Canary that hangs, or for a caller that has stopped calling.
      - alert: CanaryCertificateExpiring
        expr: min by (url) (canary_check_http_ssl_expiry) < 14
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: A certificate on the way to {{ $labels.url }} expires within two weeks.
          action: Renew it, or find out why its issuer has not.
      - alert: CanaryRunsLate
        expr: sum(rate(watchbill_canary_lateness_seconds_sum[5m])) / sum(rate(watchbill_canary_lateness_seconds_count[5m])) > 5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Canaries start more than five seconds late on average.
          action: Give the service more CPU, or the Canaries longer schedules.
      - alert: CanaryHistoryUnavailable
        expr: min(watchbill_canary_history_up) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Results are not being stored, so the status page is out of date. Checks go on.
          action: The service's log says whether the database is down or full.
      - alert: CanaryDestinationDown
        expr: min by (notifier_namespace, notifier, destination) (watchbill_canary_destination_up) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The Notifier {{ $labels.notifier_namespace }}/{{ $labels.notifier }} cannot reach {{ $labels.destination }}, so nobody there hears of an outage.
          action: Read the cause with `kubectl get notifiers`.
      # At 14.4, an hour uses 2% of the 30 days' budget. At 6, six hours use 5%.
      - alert: CanaryBudgetBurningFast
        expr: >-
          min by (canary_namespace, canary_name, name) (watchbill_canary_burn_rate{window=~"5m|1h"}) > 14.4
          and on (canary_namespace, canary_name, name) watchbill_canary_burn_rate{window="5m"}
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: At this rate, the check {{ $labels.name }} of {{ $labels.canary_namespace }}/{{ $labels.canary_name }} uses the budget of its objective within two days.
          action: Read the causes with `watchbill canary incidents`.
      - alert: CanaryBudgetBurning
        expr: >-
          min by (canary_namespace, canary_name, name) (watchbill_canary_burn_rate{window=~"30m|6h"}) > 6
          and on (canary_namespace, canary_name, name) watchbill_canary_burn_rate{window="30m"}
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: At this rate, the check {{ $labels.name }} of {{ $labels.canary_namespace }}/{{ $labels.canary_name }} uses the budget of its objective within five days.
          action: Read the causes with `watchbill canary incidents`.
