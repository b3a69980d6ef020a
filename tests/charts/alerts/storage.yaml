rule_files:
  - ../../../charts/storage/files/alerts.yaml
tests:
  - name: all is well
    interval: 1m
    input_series:
      - {series: 'watchbill_storage_failing{storage_class="fast", node="a", stage="io"}', values: 1 1 stale}
      - {series: 'watchbill_storage_failures_total{storage_class="fast", stage="integrity"}', values: 0x90}
      - {series: 'watchbill_storage_failures_total{storage_class="fast", stage="io"}', values: 0+1x90}
      - {series: 'watchbill_storage_probes{storage_class="fast", state="pending"}', values: 3x59 0x30}
      - {series: 'watchbill_storage_ready{storage_class="fast"}', values: 1x90}
      - {series: 'watchbill_storage_leaves_volumes{storage_class="fast"}', values: 0x90}
      - {series: 'watchbill_storage_leaked_volumes{storage_class="fast"}', values: 0x90}
      - {series: 'watchbill_storage_not_probed{node="b", reason="cordoned"}', values: 1x90}
      - {series: 'watchbill_storage_lifecycle{probe="block", state="Passing"}', values: 1x90}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 80m, exp_samples: []}
  - name: all is wrong
    interval: 1m
    input_series:
      - {series: 'watchbill_storage_failing{storage_class="fast", node="a", stage="io"}', values: 1x90}
      - {series: 'watchbill_storage_failures_total{storage_class="fast", stage="integrity"}', values: 0x50 1x40}
      - {series: 'watchbill_storage_node_condition{node="a"}', values: 1x90}
      - {series: 'watchbill_storage_probes{storage_class="fast", state="pending"}', values: 3x90}
      - {series: 'watchbill_storage_ready{storage_class="fast"}', values: 0x90}
      - {series: 'watchbill_storage_leaves_volumes{storage_class="fast"}', values: 1x90}
      - {series: 'watchbill_storage_leaked_volumes{storage_class="fast"}', values: 1x90}
      - {series: 'watchbill_storage_failing{storage_class="fast", node="b", stage="slow"}', values: 1x90}
      - {series: 'watchbill_storage_not_probed{node="c", reason="tainted spare:NoSchedule"}', values: 1x90}
      - {series: 'watchbill_storage_lifecycle{probe="block", state="Pending"}', values: 1x90}
      - {series: 'watchbill_storage_lifecycle{state="Failing", stage="deletion"}', values: 1x90}
      - {series: 'watchbill_storage_lifecycle{state="Failing", stage="snapshot"}', values: 1x90}
      - {series: 'watchbill_storage_lifecycle{state="Failing", stage="expansion"}', values: 1x90}
      - {series: 'watchbill_storage_lifecycle{state="Failing", stage="moving"}', values: 1x90}
      - {series: 'watchbill_storage_lifecycle{state="Failing", stage="sharing"}', values: 1x90}
      - {series: 'watchbill_storage_lifecycle{state="Failing", stage="block"}', values: 1x90}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 80m
        exp_samples:
          - {labels: '{alertname="StorageProbeFailing"}', value: 1}
          - {labels: '{alertname="StorageDataLost"}', value: 1}
          - {labels: '{alertname="StorageNodeFailed"}', value: 1}
          - {labels: '{alertname="StorageProbesSilent"}', value: 1}
          - {labels: '{alertname="StorageProbeNotReady"}', value: 1}
          - {labels: '{alertname="StorageProbesLeaveVolumes"}', value: 1}
          - {labels: '{alertname="StorageSlow"}', value: 1}
          - {labels: '{alertname="StorageNodesNotProbed"}', value: 1}
          - {labels: '{alertname="StorageVolumesLeak"}', value: 1}
          - {labels: '{alertname="StorageLifecycleProbeSilent"}', value: 1}
          - {labels: '{alertname="StorageDeletionFailing"}', value: 1}
          - {labels: '{alertname="StorageSnapshotFailing"}', value: 1}
          - {labels: '{alertname="StorageExpansionFailing"}', value: 1}
          - {labels: '{alertname="StorageMovingFailing"}', value: 1}
          - {labels: '{alertname="StorageSharingFailing"}', value: 1}
          - {labels: '{alertname="StorageBlockFailing"}', value: 1}
