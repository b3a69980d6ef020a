"""`watchbill nodes adopt`. It stops at a policy that would deny our writes, like nyallocator's."""

import msgspec

from k8score import Client, Key, Model, Object, Resource, adopt_command
from watchbill_nodes.api import KINDS
from watchbill_nodes.api.node_template import MEMBER_LABEL

_API = "admissionregistration.k8s.io/v1"


class _Policy(Object):
    resource = Resource(_API, "ValidatingAdmissionPolicy", "validatingadmissionpolicies", False)
    spec: msgspec.Raw


class _BindingSpec(Model):
    policy_name: str = ""
    validation_actions: tuple[str, ...] = ()


class _Binding(Object):
    resource = Resource(
        _API, "ValidatingAdmissionPolicyBinding", "validatingadmissionpolicybindings", False
    )
    spec: _BindingSpec = _BindingSpec()


async def denying_policy(client: Client, release: Key) -> str | None:
    # The chart names its ServiceAccount this way, and its templates/takeover.yaml tests the same.
    account = release.name if "watchbill" in release.name else f"watchbill-{release.name}"
    user = f"system:serviceaccount:{release.namespace}:{account}"
    denying = {
        policy.metadata.name
        for policy in await client.list(_Policy)
        if _reserves_the_label(bytes(policy.spec).decode(), user)
    }
    for binding in await client.list(_Binding):
        if binding.spec.policy_name in denying and "Deny" in binding.spec.validation_actions:
            return (
                f"the admission policy {binding.spec.policy_name} would deny {user} every "
                "allocation. Stop the controller that it admits, and then run: "
                f"kubectl delete validatingadmissionpolicybinding {binding.metadata.name}"
            )
    return None


def _reserves_the_label(spec: str, user: str) -> bool:
    names_us = any(user + quote in spec for quote in ("'", '\\"'))
    return MEMBER_LABEL in spec and '"nodes"' in spec and "userInfo" in spec and not names_us


command = adopt_command("nodes", KINDS, denying_policy)
