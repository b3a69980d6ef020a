title: Watchbill / SERVICE runtime
panels:
  - title: Replicas at work
    type: stat
    queries: {leading: 'sum(watchbill_leading{job="watchbill-SERVICE"})'}
  - title: Replicas up
    type: stat
    queries: {up: 'count(watchbill_leading{job="watchbill-SERVICE"})'}
  - title: Keys waiting
    type: stat
    queries: {depth: 'sum(workqueue_depth{job="watchbill-SERVICE"})'}
  - title: Longest reconcile under way
    type: stat
    unit: s
    queries: {age: 'max(workqueue_longest_running_processor_seconds{job="watchbill-SERVICE"})'}
  - title: Leader
    queries: {"{{instance}}": 'watchbill_leading{job="watchbill-SERVICE"}'}
  - title: Queue depth
    queries: {"{{name}}": 'sum by (name) (workqueue_depth{job="watchbill-SERVICE"})'}
  - title: Reconciles
    unit: ops
    queries:
      "{{controller}} {{result}}": sum by (controller, result) (rate(controller_runtime_reconcile_total{job="watchbill-SERVICE"}[$__rate_interval]))
  - title: Reconcile time, 99th percentile
    unit: s
    queries:
      "{{controller}}": histogram_quantile(0.99, sum by (controller, le) (rate(controller_runtime_reconcile_time_seconds_bucket{job="watchbill-SERVICE"}[$__rate_interval])))
  - title: API calls
    unit: reqps
    queries:
      "{{method}} {{code}}": sum by (method, code) (rate(rest_client_requests_total{job="watchbill-SERVICE"}[$__rate_interval]))
  - title: API errors
    description: Leaves out 404 and 409, which are part of normal work.
    unit: reqps
    queries:
      errors: sum(rate(rest_client_requests_total{job="watchbill-SERVICE", code!~"2..|404|409"}[$__rate_interval])) or 0 * sum(rest_client_requests_total{job="watchbill-SERVICE"})
  - title: Event loop lag, 99th percentile
    unit: s
    queries:
      "{{instance}}": histogram_quantile(0.99, rate(watchbill_event_loop_lag_seconds_bucket{job="watchbill-SERVICE"}[$__rate_interval]))
  - title: Memory
    unit: bytes
    queries: {"{{instance}}": 'process_resident_memory_bytes{job="watchbill-SERVICE"}'}
