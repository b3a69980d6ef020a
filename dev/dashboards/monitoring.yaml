title: Watchbill / monitoring
panels:
  - title: Stacks
    type: stat
    queries: {stacks: count(watchbill_monitoring_stack)}
  - title: Failing
    type: stat
    bad: above 0
    queries:
      stacks: count(watchbill_monitoring_stack{state=~"ReconcilingError|InvalidCustomContent"}) or 0 * sum(watchbill_monitoring_rollouts)
  - title: Rolling
    type: stat
    queries: {clusters: sum(watchbill_monitoring_rollouts)}
  - title: Waiting to roll
    type: stat
    queries: {clusters: sum(watchbill_monitoring_rollouts_waiting)}
  - title: Stacks by state
    queries: {"{{state}}": count by (state) (watchbill_monitoring_stack)}
  - title: Rollouts
    queries:
      rolling: sum(watchbill_monitoring_rollouts)
      waiting: sum(watchbill_monitoring_rollouts_waiting)
      limit: max(watchbill_monitoring_rollouts_limit)
  - title: Stacks that are not ready
    type: table
    queries:
      stacks: max by (namespace, cluster, state) (watchbill_monitoring_stack{state!="Ready"})
