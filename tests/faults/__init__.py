"""The fault suite: real replicas under churn and faults, with an independent watcher."""
