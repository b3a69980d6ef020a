title: Watchbill / lease
variables: {namespace: pool_cpus_total}
panels:
  - title: Leases held
    type: stat
    queries: {held: 'sum(leases_counts{namespace=~"$namespace", phase="Fulfilled"})'}
  - title: Leases waiting
    type: stat
    queries: {waiting: 'sum(leases_counts{namespace=~"$namespace", phase="Pending"}) or 0 * count(pool_cpus_total)'}
  - title: Double-booked leases
    type: stat
    bad: above 0
    queries: {leases: 'sum(watchbill_lease_double_booked{namespace=~"$namespace"})'}
  - title: Overdrawn pools
    type: stat
    bad: above 0
    queries: {pools: 'sum(watchbill_lease_pool_overdrawn{namespace=~"$namespace"})'}
  - title: Deadlocked jobs
    type: stat
    bad: above 0
    queries: {jobs: 'sum(watchbill_lease_deadlocked_jobs{namespace=~"$namespace"})'}
  - title: Free vCPUs
    queries: {"{{pool}}": 'pool_cpus_available{namespace=~"$namespace"}'}
  - title: Free memory
    unit: decgbytes
    queries: {"{{pool}}": 'pool_memory_available{namespace=~"$namespace"}'}
  - title: Free networks
    queries: {"{{pool}} {{networkType}}": 'pool_networks_available_by_type{namespace=~"$namespace"}'}
  - title: Dirty networks
    queries:
      dirty: sum(watchbill_lease_dirty_networks{namespace=~"$namespace"})
      quarantined: sum(watchbill_lease_quarantined_networks{namespace=~"$namespace"})
  - title: Time to clean a network, 90th percentile
    unit: s
    queries:
      cleaning: histogram_quantile(0.9, sum by (le) (rate(watchbill_lease_cleaning_seconds_bucket{namespace=~"$namespace"}[1h]))) or 0 * count(pool_cpus_total)
  - title: Machines that jobs leave behind, an hour
    queries:
      left: sum(increase(watchbill_lease_leftover_machines_total{namespace=~"$namespace"}[1h])) or 0 * count(pool_cpus_total)
      destroyed: sum(increase(watchbill_lease_destroyed_machines_total{namespace=~"$namespace"}[1h])) or 0 * count(pool_cpus_total)
  - title: Why leases wait
    queries: {"{{reason}}": 'sum by (reason) (watchbill_lease_waiting{namespace=~"$namespace"})'}
  - title: Time to a grant, 90th percentile
    unit: s
    queries:
      "{{networkType}}": histogram_quantile(0.9, sum by (networkType, le) (rate(watchbill_lease_wait_seconds_bucket{namespace=~"$namespace"}[$__rate_interval])))
  - title: Share of each account
    description: Its largest fraction of any resource, over its weight. The smallest goes next.
    unit: percentunit
    queries: {"{{account}}": 'watchbill_lease_account_share{namespace=~"$namespace"} or on () 0 * count(pool_cpus_total)'}
  - title: Use and limit of each account
    queries:
      "{{account}} {{resource}}": watchbill_lease_account_used{namespace=~"$namespace"} or on () 0 * count(pool_cpus_total)
      "{{account}} {{resource}} limit": watchbill_lease_account_limit{namespace=~"$namespace"} or on () 0 * count(pool_cpus_total)
  - title: Waiters of each account
    queries: {"{{account}}": 'watchbill_lease_account_waiting{namespace=~"$namespace"} or on () 0 * count(pool_cpus_total)'}
  - title: Closed pools
    queries:
      "{{pool}} in maintenance": watchbill_lease_pool_in_maintenance{namespace=~"$namespace"}
      "{{pool}} cordoned": pool_no_schedule{namespace=~"$namespace"}
      "{{pool}} gated": watchbill_lease_pool_gated{namespace=~"$namespace"}
  - title: Oldest leases
    description: A lease with no pool holds nothing.
    type: table
    unit: s
    queries: {age: 'topk(20, max by (lease, pool, networkType) (lease_age_seconds{namespace=~"$namespace"}))'}
  - title: Phase changes
    unit: ops
    queries: {"{{phase}}": 'sum by (phase) (rate(lease_transitions_total{namespace=~"$namespace"}[$__rate_interval]))'}
