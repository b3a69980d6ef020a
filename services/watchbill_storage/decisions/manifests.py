"""The CronJobs, claims and Pods that a plan asks for."""

import math
from typing import Any

from msgspec.structs import replace

from watchbill_storage.api.kinds import Node
from watchbill_storage.api.names import Subject
from watchbill_storage.api.pie_probe import (
    POD_FINALIZER,
    NodeRequirement,
    NodeSelector,
    NodeSelectorTerm,
)
from watchbill_storage.api.report import AUDIENCE, TOKEN_FILE
from watchbill_storage.decisions.suites import Options, Plan

Manifest = dict[str, Any]

VOLUME = "genericvol"
RUN_SECONDS = 120
"""A probe gives up on its I/O and on the receiver well within this."""
_HOSTNAME = "kubernetes.io/hostname"
_USER = 1001


def claim(plan: Plan, subject: Subject) -> Manifest:
    return {"metadata": _metadata(plan, subject, subject.claim_name()), "spec": _claim_spec(plan)}


def cron_job(plan: Plan, node: Node | None, options: Options, *, suspend: bool) -> Manifest:
    subject = plan.subject(node.metadata.name if node else "")
    pod = pod_spec(plan, node, options.container_image, options.controller_url)
    if subject.kind == "mount":
        pod["volumes"][0] = {
            "name": VOLUME,
            "persistentVolumeClaim": {"claimName": subject.claim_name()},
        }
    template = {
        "labels": subject.labels(),
        "annotations": subject.annotations(always=True),
        "finalizers": [POD_FINALIZER],
    }
    job = {
        "backoffLimit": 0,  # a retry would count as another start, and could hide the failure
        # The service ends a stuck Job sooner. This is for when it is away, or no Pod is admitted.
        "activeDeadlineSeconds": math.ceil(plan.threshold) + RUN_SECONDS + 60,
        "template": {"metadata": template, "spec": pod},
    }
    return {
        "metadata": _metadata(plan, subject, subject.cron_job_name()),
        "spec": {
            "schedule": subject.schedule(plan.spec.probe_period),
            "suspend": suspend,
            "concurrencyPolicy": "Forbid",
            "successfulJobsHistoryLimit": 0,
            "jobTemplate": {"metadata": {"labels": subject.labels()}, "spec": job},
        },
    }


def pod_spec(plan: Plan, node: Node | None, image: str, destination: str) -> Manifest:
    """A Pod with a new volume. Without a Node, it only starts. None removes a field in a patch."""
    container: Manifest = {
        "name": "probe",
        "image": image,
        "args": ["storage", "provision-probe"],
        "resources": plan.spec.resources,
        "terminationMessagePolicy": "FallbackToLogsOnError",
        "securityContext": {
            "allowPrivilegeEscalation": False,
            "readOnlyRootFilesystem": True,
            "capabilities": {"drop": ["ALL"]},
        },
    }
    volumes = [{"name": VOLUME, "ephemeral": {"volumeClaimTemplate": {"spec": _claim_spec(plan)}}}]
    selector = _only(node) if node else plan.spec.node_selector
    affinity = {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": selector}}
    spec = {
        "restartPolicy": "Never",
        "terminationGracePeriodSeconds": 5,
        "automountServiceAccountToken": False,
        "enableServiceLinks": False,
        "securityContext": {
            "runAsNonRoot": True,
            "runAsUser": _USER,
            "runAsGroup": _USER,
            "fsGroup": _USER,
            "seccompProfile": {"type": "RuntimeDefault"},
        },
        "affinity": affinity if selector.node_selector_terms else None,
        "tolerations": plan.spec.tolerations or None,
        "imagePullSecrets": plan.spec.image_pull_secrets or None,
        "containers": [container],
        "volumes": volumes,
    }
    if node:
        _add_the_test(spec, plan.subject(node.metadata.name), destination)
    return spec


def _add_the_test(spec: Manifest, subject: Subject, destination: str) -> None:
    [container] = spec["containers"]
    folder, _, file = TOKEN_FILE.rpartition("/")
    container["args"] = [
        "storage",
        "probe",
        f"--destination-address={destination}",
        "--path=/mounted/",
        f"--node-name={subject.node}",
        f"--storage-class={subject.storage_class}",
        *([f"--pie-probe-name={subject.probe}"] if subject.probe else []),
    ]
    container["env"] = [
        {"name": f"POD_{it.upper()}", "valueFrom": {"fieldRef": {"fieldPath": f"metadata.{it}"}}}
        for it in ("namespace", "uid")
    ]
    container["volumeMounts"] = [
        {"name": VOLUME, "mountPath": "/mounted"},
        {"name": "token", "mountPath": folder, "readOnly": True},
    ]
    token = {"serviceAccountToken": {"audience": AUDIENCE, "path": file}}
    spec["volumes"].append({"name": "token", "projected": {"sources": [token]}})


def _only(node: Node) -> NodeSelector:
    name = node.metadata.name
    by_name = NodeRequirement(key="metadata.name", operator="In", values=(name,))
    if node.metadata.labels.get(_HOSTNAME) == name:
        term = NodeSelectorTerm(match_expressions=(replace(by_name, key=_HOSTNAME),))
    else:
        term = NodeSelectorTerm(match_fields=(by_name,))
    return NodeSelector(node_selector_terms=(term,))


def _claim_spec(plan: Plan) -> Manifest:
    return {
        "accessModes": ["ReadWriteOnce"],
        "storageClassName": plan.storage_class,
        "resources": {"requests": {"storage": plan.spec.pvc_capacity}},
    }


def _metadata(plan: Plan, subject: Subject, name: str) -> Manifest:
    metadata: Manifest = {
        "name": name,
        "namespace": plan.namespace,
        "labels": subject.labels(),
        "annotations": subject.annotations(),
    }
    if plan.owner:
        metadata["ownerReferences"] = [replace(plan.owner.as_owner(), block_owner_deletion=True)]
    return metadata
