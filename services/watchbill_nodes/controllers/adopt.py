"""Finds an admission policy that would refuse every allocation of ours, as nyallocator's does."""

import msgspec

from k8score import Client, Key, Model, Object, Resource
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
    return await _denied_to(client, f"system:serviceaccount:{release.namespace}:{account}")


async def denied_to_us(client: Client) -> str | None:
    review = await client.request(
        "POST", "/apis/authentication.k8s.io/v1/selfsubjectreviews", body={}
    )
    return await _denied_to(client, msgspec.json.decode(review)["status"]["userInfo"]["username"])


async def _denied_to(client: Client, user: str) -> str | None:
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
