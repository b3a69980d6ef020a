title: Watchbill / storage
variables: {storage_class: watchbill_storage_probes}
panels:
  - title: Passing
    type: stat
    queries: {probes: 'sum(watchbill_storage_probes{storage_class=~"$storage_class", state="passing"})'}
  - title: Failing
    type: stat
    bad: above 0
    queries: {probes: 'sum(watchbill_storage_probes{storage_class=~"$storage_class", state="failing"})'}
  - title: No recent result, or not probed
    type: stat
    queries: {probes: 'sum(watchbill_storage_probes{storage_class=~"$storage_class", state=~"pending|not_probed"})'}
  - title: Nodes with StorageProbeFailed
    type: stat
    bad: above 0
    queries: {nodes: 'sum(watchbill_storage_node_condition) or 0 * count(watchbill_storage_probes)'}
  - title: Failing probes
    description: One without a Node is a provision probe.
    queries: {"{{storage_class}} {{node}} {{stage}}": 'watchbill_storage_failing{storage_class=~"$storage_class"} or 0 * count(watchbill_storage_probes)'}
  - title: Failures by stage
    unit: ops
    queries: {"{{stage}}": 'sum by (stage) (rate(watchbill_storage_failures_total{storage_class=~"$storage_class"}[$__rate_interval]))'}
  - title: Time to start, 90th percentile
    unit: s
    queries:
      "{{storage_class}}": histogram_quantile(0.9, sum by (storage_class, le) (rate(watchbill_storage_start_seconds_bucket{storage_class=~"$storage_class"}[15m])))
  - title: Longest since a pass
    type: table
    unit: s
    queries: {age: 'topk(20, time() - max by (storage_class, node) (watchbill_storage_last_success_timestamp_seconds{storage_class=~"$storage_class"}))'}
  - title: Mean latency, slowest Nodes
    unit: s
    queries:
      "read {{storage_class}} {{node}}": topk(5, {__name__=~"pie_io_read_latency.*", storage_class=~"$storage_class"})
      "write {{storage_class}} {{node}}": topk(5, {__name__=~"pie_io_write_latency.*", storage_class=~"$storage_class"})
  - title: 99th percentile latency, slowest Nodes
    unit: s
    queries:
      "read {{storage_class}} {{node}}": topk(5, watchbill_storage_read_p99_latency_seconds{storage_class=~"$storage_class"})
      "write {{storage_class}} {{node}}": topk(5, watchbill_storage_write_p99_latency_seconds{storage_class=~"$storage_class"})
  - title: IOPS, mean of the Nodes
    unit: iops
    queries:
      "read {{storage_class}}": avg by (storage_class) (watchbill_storage_read_iops{storage_class=~"$storage_class"})
      "write {{storage_class}}": avg by (storage_class) (watchbill_storage_write_iops{storage_class=~"$storage_class"})
  - title: Bandwidth, mean of the Nodes
    unit: Bps
    queries:
      "read {{storage_class}}": avg by (storage_class) (watchbill_storage_read_bytes_per_second{storage_class=~"$storage_class"})
      "write {{storage_class}}": avg by (storage_class) (watchbill_storage_write_bytes_per_second{storage_class=~"$storage_class"})
  - title: Time of an fsync, slowest Nodes
    unit: s
    queries: {"{{storage_class}} {{node}}": 'topk(5, watchbill_storage_fsync_seconds{storage_class=~"$storage_class"})'}
