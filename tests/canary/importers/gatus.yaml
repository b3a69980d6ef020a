endpoint-defaults: &defaults
  group: Core
  interval: 30s
  client:
    timeout: 5s
alerting:
  slack:
    webhook-url: https://hooks.slack.com/services/T1/B2/abc
    default-alert:
      failure-threshold: 5
      send-on-resolved: true
maintenance:
  start: 23:00
  duration: 1h
  timezone: Europe/Berlin
  every: [Monday, Sunday]
endpoints:
  - name: Café menu
    <<: *defaults
    url: http://127.0.0.1:8000/menu
    headers:
      X-Key: 0123
    conditions:
      - "[STATUS] == 200"
      - "[BODY].status == UP"
      - "[RESPONSE_TIME] < 3000"
    alerts:
      - type: slack
        description: The menu is gone
  - name: no
    url: tcp://127.0.0.1:5432
    enabled: false
    conditions:
      - "[CONNECTED] == true"
    maintenance-windows:
      - start: "07:30"
        duration: 40m
