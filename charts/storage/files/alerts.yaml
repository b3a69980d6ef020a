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
      - alert: StorageSlow
        expr: watchbill_storage_failing{stage="slow"} == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The class {{ $labels.storage_class }} is slower on {{ $labels.node }} than its thresholds allow.
          action: Run `watchbill storage status` for what was measured, and check that Node's disks and their load.
      - alert: StorageNodesNotProbed
        expr: count by (namespace, pie_probe_name, storage_class) (watchbill_storage_not_probed{reason!~"suspended|cordoned"}) > 0
        for: 1h
        labels: {severity: info}
        annotations:
          summary: "{{ $value }} probes of the class {{ $labels.storage_class }} do not run."
          action: Run `watchbill storage status` for the reasons. For tainted Nodes, set probeTaintedNodes.
      - alert: StorageVolumesLeak
        expr: watchbill_storage_leaked_volumes > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} volumes of the class {{ $labels.storage_class }} were not deleted."
          action: Read the Events of the Released volumes, and the provisioner's log. Probing resumes when they are gone.
      - alert: StorageLifecycleProbeSilent
        expr: watchbill_storage_lifecycle{state!="Passing", stage!~"deletion|snapshot|expansion|moving|sharing|block"} == 1
        for: 1h
        labels: {severity: info}
        annotations:
          summary: The {{ $labels.probe }} probe of the class {{ $labels.storage_class }} does not get as far as its own work.
          action: Run `watchbill storage status` for the reason.
      - alert: StorageDeletionFailing
        expr: watchbill_storage_lifecycle{state="Failing", stage="deletion"} == 1
        labels: {severity: warning}
        annotations:
          summary: The class {{ $labels.storage_class }} failed to delete a volume.
          action: Run `watchbill storage status` for the cause, and `watchbill storage check --probe deletion` to try again.
      - alert: StorageSnapshotFailing
        expr: watchbill_storage_lifecycle{state="Failing", stage="snapshot"} == 1
        labels: {severity: warning}
        annotations:
          summary: The class {{ $labels.storage_class }} failed to restore a snapshot.
          action: Run `watchbill storage status` for the cause, and `watchbill storage check --probe snapshot` to try again.
      - alert: StorageExpansionFailing
        expr: watchbill_storage_lifecycle{state="Failing", stage="expansion"} == 1
        labels: {severity: warning}
        annotations:
          summary: The class {{ $labels.storage_class }} failed to expand a volume.
          action: Run `watchbill storage status` for the cause, and `watchbill storage check --probe expansion` to try again.
      - alert: StorageMovingFailing
        expr: watchbill_storage_lifecycle{state="Failing", stage="moving"} == 1
        labels: {severity: warning}
        annotations:
          summary: The class {{ $labels.storage_class }} failed to move a volume to another Node.
          action: Run `watchbill storage status` for the cause, and `watchbill storage check --probe moving` to try again.
      - alert: StorageSharingFailing
        expr: watchbill_storage_lifecycle{state="Failing", stage="sharing"} == 1
        labels: {severity: warning}
        annotations:
          summary: The class {{ $labels.storage_class }} failed to share a volume between Nodes.
          action: Run `watchbill storage status` for the cause, and `watchbill storage check --probe sharing` to try again.
      - alert: StorageBlockFailing
        expr: watchbill_storage_lifecycle{state="Failing", stage="block"} == 1
        labels: {severity: warning}
        annotations:
          summary: The class {{ $labels.storage_class }} failed to keep data on a raw device.
          action: Run `watchbill storage status` for the cause, and `watchbill storage check --probe block` to try again.
