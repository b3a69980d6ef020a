groups:
  - name: watchbill-storage
    rules:
      - alert: StorageProbeFailing
        expr: count by (namespace, pie_probe_name, storage_class) (watchbill_storage_failing) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} probes of the class {{ $labels.storage_class }} fail."
          action: Run `watchbill storage status` for each Node's stage and cause.
      - alert: StorageDataLost
        expr: increase(watchbill_storage_failures_total{stage="integrity"}[1h]) > 0
        labels: {severity: critical}
        annotations:
          summary: A volume of the class {{ $labels.storage_class }} lost or corrupted data.
          action: Find the Node in the PieProbe's Events, and check its disks and the other volumes on them.
      - alert: StorageNodeFailed
        expr: watchbill_storage_node_condition == 1
        labels: {severity: warning}
        annotations:
          summary: The Node {{ $labels.node }} has the condition StorageProbeFailed.
          action: Read the cause with `kubectl describe node`. It clears when a mount probe passes there.
      - alert: StorageProbesSilent
        expr: watchbill_storage_probes{state="pending"} > 0
        for: 70m # longer than the longest period
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} probes of the class {{ $labels.storage_class }} give no result."
          action: Look at the Events of their Jobs. A quota or an admission policy may refuse the Pods.
      - alert: StorageProbeNotReady
        expr: watchbill_storage_ready == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The probes of the class {{ $labels.storage_class }} cannot be set up.
          action: Read the PieProbe's Ready condition, and check that the class exists.
      - alert: StorageProbesLeaveVolumes
        expr: watchbill_storage_leaves_volumes == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The class {{ $labels.storage_class }} retains a volume for every probe.
          action: Probe a copy of the class whose reclaim policy is Delete, and delete the Released volumes.
