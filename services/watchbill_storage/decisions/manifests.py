"""The CronJobs, claims and Pods that a suite asks for."""

import dataclasses
import math
from typing import Any

from msgspec.structs import replace

from k8score.builtin import Node
from watchbill_storage.api.kinds import ClaimDetails
from watchbill_storage.api.names import Subject
from watchbill_storage.api.pie_probe import (
    POD_FINALIZER,
    NodeRequirement,
    NodeSelector,
    NodeSelectorTerm,
)
from watchbill_storage.api.report import AUDIENCE, TOKEN_FILE
from watchbill_storage.decisions.selection import tolerations_on
from watchbill_storage.decisions.suites import Options, Suite

Body = dict[str, Any]

VOLUME = "genericvol"
RUN_SECONDS = 120
"""A probe gives up on its I/O and on the receiver well within this."""
_HOSTNAME = "kubernetes.io/hostname"
_USER, _IDS = 1001, ("runAsUser", "runAsGroup", "fsGroup")


def claim(suite: Suite, subject: Subject) -> Body:
    return {"metadata": _metadata(suite, subject, subject.claim_name()), "spec": claim_spec(suite)}


def cron_job(suite: Suite, node: Node | None, options: Options, *, suspend: bool) -> Body:
    subject = suite.subject(node.metadata.name if node else "")
    pod = pod_spec(suite, node, options)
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
        "activeDeadlineSeconds": math.ceil(suite.threshold) + RUN_SECONDS + 60,
        "template": {"metadata": template, "spec": pod},
    }
    return {
        "metadata": _metadata(suite, subject, subject.cron_job_name()),
        "spec": {
            "schedule": subject.schedule(suite.spec.probe_period),
            "suspend": suspend,
            "concurrencyPolicy": "Forbid",
            "successfulJobsHistoryLimit": 0,
            "jobTemplate": {"metadata": {"labels": subject.labels()}, "spec": job},
        },
    }


def pod_spec(suite: Suite, node: Node | None, options: Options) -> Body:
    """A Pod with a new volume. Without a Node, it only starts. None removes a field in a patch."""
    container: Body = {
        "name": "probe",
        "image": options.container_image,
        "args": ["storage", "provision-probe"],
        "resources": suite.spec.resources,
        "terminationMessagePolicy": "FallbackToLogsOnError",
        "securityContext": {
            "allowPrivilegeEscalation": False,
            "readOnlyRootFilesystem": True,
            "capabilities": {"drop": ["ALL"]},
        },
    }
    volumes = [{"name": VOLUME, "ephemeral": {"volumeClaimTemplate": {"spec": claim_spec(suite)}}}]
    tolerations = suite.spec.tolerations
    selector = _only(node) if node else suite.spec.node_selector
    affinity = {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": selector}}
    spec = {
        "restartPolicy": "Never",
        "terminationGracePeriodSeconds": 5,
        "automountServiceAccountToken": False,
        "enableServiceLinks": False,
        "securityContext": {
            "runAsNonRoot": True,
            **dict.fromkeys(_IDS, None if options.openshift else _USER),
            "seccompProfile": {"type": "RuntimeDefault"},
        },
        "affinity": affinity if selector.node_selector_terms else None,
        "tolerations": (tolerations_on(node, suite.spec) if node else tolerations) or None,
        "imagePullSecrets": suite.spec.image_pull_secrets or None,
        "containers": [container],
        "volumes": volumes,
    }
    if node:
        _add_the_test(spec, suite.subject(node.metadata.name), options.controller_url)
    return spec


def lifecycle_pod_spec(
    suite: Suite, options: Options, claim: ClaimDetails, flags: tuple[str, ...], not_on: str
) -> Body:
    """A Pod that writes or reads this claim's volume, on any selected Node but `not_on`."""
    terms = suite.spec.node_selector.node_selector_terms
    if not_on:
        elsewhere = NodeRequirement(key="metadata.name", operator="NotIn", values=(not_on,))
        terms = tuple(
            replace(it, match_fields=(*it.match_fields, elsewhere))
            for it in terms or [NodeSelectorTerm()]
            if not terms or it.match_expressions or it.match_fields
        )
    placed = replace(suite.spec, node_selector=NodeSelector(node_selector_terms=terms))
    spec = pod_spec(dataclasses.replace(suite, spec=placed), None, options)
    spec["volumes"] = [{"name": VOLUME, "persistentVolumeClaim": {"claimName": claim.key.name}}]
    [container] = spec["containers"]
    path = "/dev/probed" if claim.spec.volume_mode == "Block" else "/mounted"
    container["args"] = ["storage", "lifecycle-probe", f"--path={path}", *flags]
    if claim.spec.volume_mode == "Block":
        container["volumeDevices"] = [{"name": VOLUME, "devicePath": path}]
        if not options.openshift:  # a device keeps its group from the Node: root or disk
            spec["securityContext"]["supplementalGroups"] = [0, 6]
    else:
        container["volumeMounts"] = [{"name": VOLUME, "mountPath": path}]
    return spec


def _add_the_test(spec: Body, subject: Subject, destination: str) -> None:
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


def claim_spec(suite: Suite) -> Body:
    return {
        "accessModes": ["ReadWriteOnce"],
        "storageClassName": suite.storage_class,
        "resources": {"requests": {"storage": suite.spec.pvc_capacity}},
    }


def _metadata(suite: Suite, subject: Subject, name: str) -> Body:
    metadata: Body = {
        "name": name,
        "namespace": suite.namespace,
        "labels": subject.labels(),
        "annotations": subject.annotations(),
    }
    if suite.owner:
        metadata["ownerReferences"] = [replace(suite.owner.as_owner(), block_owner_deletion=True)]
    return metadata
