rule_files:
  - ../../../charts/monitoring/files/alerts.yaml
tests:
  - name: all is well
    interval: 1m
    input_series:
      - {series: 'watchbill_monitoring_stack{cluster="a", state="Ready"}', values: 1x90}
      - {series: watchbill_monitoring_rollouts_waiting, values: 200-2x90}
      - {series: 'watchbill_monitoring_certificate_renewal_timestamp_seconds{cluster="a"}', values: 99999x90}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 80m, exp_samples: []}
  - name: all is wrong
    interval: 1m
    input_series:
      - {series: 'watchbill_monitoring_stack{cluster="a", state="InvalidCustomContent"}', values: 1x90}
      - {series: watchbill_monitoring_rollouts_waiting, values: 5x90}
      - {series: 'watchbill_monitoring_certificate_renewal_timestamp_seconds{cluster="a"}', values: 1x90}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 80m
        exp_samples:
          - {labels: '{alertname="MonitoringStackNotReady"}', value: 1}
          - {labels: '{alertname="MonitoringRolloutStalled"}', value: 1}
          - {labels: '{alertname="MonitoringCertificateNotRenewed"}', value: 1}
