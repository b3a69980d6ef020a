"""Where Kubernetes serves its own common kinds: `resource = builtin.POD`."""

from k8score.objects import Resource

CONFIG_MAP = Resource("v1", "ConfigMap", "configmaps")
CRON_JOB = Resource("batch/v1", "CronJob", "cronjobs")
DEPLOYMENT = Resource("apps/v1", "Deployment", "deployments")
EVENT = Resource("v1", "Event", "events")
JOB = Resource("batch/v1", "Job", "jobs")
LEASE = Resource("coordination.k8s.io/v1", "Lease", "leases")
NAMESPACE = Resource("v1", "Namespace", "namespaces", namespaced=False)
NODE = Resource("v1", "Node", "nodes", namespaced=False)
PERSISTENT_VOLUME_CLAIM = Resource("v1", "PersistentVolumeClaim", "persistentvolumeclaims")
POD = Resource("v1", "Pod", "pods")
SECRET = Resource("v1", "Secret", "secrets")
SERVICE = Resource("v1", "Service", "services")
SERVICE_ACCOUNT = Resource("v1", "ServiceAccount", "serviceaccounts")
STATEFUL_SET = Resource("apps/v1", "StatefulSet", "statefulsets")
