rule_files: [../../../charts/canary/files/alerts.yaml]
tests:
  - interval: 1m
    input_series:
      - series: canary_check{canary_namespace="shop", canary_name="web", type="http", name="home"}
        values: 0 1+0x10
      - series: canary_check{canary_namespace="shop", canary_name="web", type="http", name="blip"}
        values: 0 1 0+0x9
      - series: canary_check_invalid_count{canary_namespace="shop", canary_name="db", name="query"}
        values: 1+1x10
      - series: canary_check_http_ssl_expiry{url="https://shop.example"}
        values: 9+0x70
      - series: canary_check_http_ssl_expiry{url="https://fine.example"}
        values: 60+0x70
      - {series: watchbill_canary_lateness_seconds_sum, values: 0+90x30}
      - {series: watchbill_canary_lateness_seconds_count, values: 0+10x30}
      - {series: watchbill_canary_history_up, values: 1 0+0x10}
      - series: watchbill_canary_check_state{canary_namespace="shop", canary_name="web", type="http", name="home", state="unknown"}
        values: 1+0x20
      - series: watchbill_canary_check_state{canary_namespace="shop", canary_name="web", type="http", name="blip", state="paused"}
        values: 1+0x20
    alert_rule_test:
      - eval_time: 18m
        alertname: CanaryCheckUnknown
        exp_alerts:
          - exp_labels: {severity: warning, canary_namespace: shop, canary_name: web, type: http, name: home}
            exp_annotations:
              summary: The check home of shop/web has no current result, so nothing watches its target.
              action: Look for an earlier check of its Canary that hangs, or for a caller that has stopped calling.
      - eval_time: 8m
        alertname: CanaryHistoryUnavailable
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Results are not being stored, so the status page is out of date. Checks go on.
              action: The service's log says whether the database is down or full.
      - eval_time: 20m
        alertname: CanaryRunsLate
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Canaries start more than five seconds late on average.
              action: Give the service more CPU, or the Canaries longer schedules.
      - {eval_time: 4m, alertname: CanaryCheckFailing, exp_alerts: []}
      - eval_time: 8m
        alertname: CanaryCheckFailing
        exp_alerts:
          - exp_labels: {severity: critical, canary_namespace: shop, canary_name: web, type: http, name: home}
            exp_annotations:
              summary: The check home of shop/web has failed for five minutes.
              action: Read the cause with `kubectl get canary -o wide`.
      - eval_time: 8m
        alertname: CanaryCheckInvalid
        exp_alerts:
          - exp_labels: {severity: warning, canary_namespace: shop, canary_name: db, name: query}
            exp_annotations:
              summary: The check query of shop/db is Invalid, so nothing watches its target.
              action: Its status names the field or the flag that is missing.
      - eval_time: 65m
        alertname: CanaryCertificateExpiring
        exp_alerts:
          - exp_labels: {severity: warning, url: "https://shop.example"}
            exp_annotations:
              summary: A certificate on the way to https://shop.example expires within two weeks.
              action: Renew it, or find out why its issuer has not.
  - interval: 1m
    input_series:
      - {series: 'watchbill_canary_destination_up{notifier_namespace="shop", notifier="on-call", destination="chat"}', values: 0x20}
      - {series: 'watchbill_canary_burn_rate{canary_namespace="shop", canary_name="web", name="home", window="5m"}', values: 20x10 0x10}
      - {series: 'watchbill_canary_burn_rate{canary_namespace="shop", canary_name="web", name="home", window="1h"}', values: 15x20}
      - {series: 'watchbill_canary_burn_rate{canary_namespace="shop", canary_name="web", name="home", window="30m"}', values: 10x20}
      - {series: 'watchbill_canary_burn_rate{canary_namespace="shop", canary_name="web", name="home", window="6h"}', values: 7x20}
    alert_rule_test:
      - eval_time: 6m
        alertname: CanaryDestinationDown
        exp_alerts:
          - exp_labels: {severity: critical, notifier_namespace: shop, notifier: on-call, destination: chat}
            exp_annotations:
              summary: The Notifier shop/on-call cannot reach chat, so nobody there hears of an outage.
              action: Read the cause with `kubectl get notifiers`.
      - eval_time: 6m
        alertname: CanaryBudgetBurningFast
        exp_alerts:
          - exp_labels: {severity: critical, canary_namespace: shop, canary_name: web, name: home}
            exp_annotations:
              summary: At this rate, the check home of shop/web uses the budget of its objective within two days.
              action: Read the causes with `watchbill canary incidents`.
      - {eval_time: 13m, alertname: CanaryBudgetBurningFast, exp_alerts: []}
      - eval_time: 18m
        alertname: CanaryBudgetBurning
        exp_alerts:
          - exp_labels: {severity: warning, canary_namespace: shop, canary_name: web, name: home}
            exp_annotations:
              summary: At this rate, the check home of shop/web uses the budget of its objective within five days.
              action: Read the causes with `watchbill canary incidents`.
