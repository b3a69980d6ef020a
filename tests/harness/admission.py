"""Real admission for tests: a webhook on loopback, and policies. They hit only labelled objects."""

import asyncio
import json
import secrets
import ssl
from base64 import b64encode
from contextlib import asynccontextmanager

import trustme
from aiohttp import web

from localkube.processes import free_port
from tests.harness.api import KubeError, manifest
from tests.harness.waiting import until

VICTIM = {"test.watchbill.dev/victim": "true"}
MODES = ("refusing", "down", "hanging", "mutating")
_API = "admissionregistration.k8s.io/v1"


@asynccontextmanager
async def admission(kube, mode, group, resources, *, labels=VICTIM, hang_seconds=10):
    """While the block lasts, updates of the labelled objects meet that fault.

    `mutating` undoes whatever an update does to the annotations.
    """
    name = f"fault-{secrets.token_hex(3)}.test.watchbill.dev"
    ours = {"apiGroups": [group], "apiVersions": ["*"], "operations": ["UPDATE"]}
    # A trial object of another kind shows when the API server has taken the fault up.
    trial = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"]}
    rules = [ours | {"resources": list(resources)}, trial | {"resources": ["podtemplates"]}]
    selector = {"matchLabels": labels}
    async with _webhook(mode) as client_config:
        if mode == "refusing":
            objects = _policy(name, rules, selector)
        else:
            hook = {"name": name, "rules": rules, "objectSelector": selector}
            hook |= {"clientConfig": client_config, "timeoutSeconds": hang_seconds}
            hook |= {"sideEffects": "None", "admissionReviewVersions": ["v1"]}
            kind = "Mutating" if mode == "mutating" else "Validating"
            objects = [manifest(f"{_API}/{kind}WebhookConfiguration", name, webhooks=[hook])]
        for obj in objects:
            await kube.create(obj)
        try:
            await until(lambda: _refuses(kube, labels))
            yield
        finally:
            for obj in objects:
                await kube.delete(f"{_API}/{obj['kind']}", name)


async def _refuses(kube, labels):
    pod = {"spec": {"containers": [{"name": "c", "image": "none"}]}}
    try:
        await kube.create(manifest("v1/PodTemplate", "trial", labels, template=pod), dryRun="All")
    except KubeError:
        return True
    return False


def _policy(name, rules, selector):
    refusal = {"expression": "false", "message": "you cannot do that", "reason": "Forbidden"}
    constraints = {"resourceRules": rules, "objectSelector": selector}
    policy = {"matchConstraints": constraints, "validations": [refusal]}
    binding = {"policyName": name, "validationActions": ["Deny"]}
    return [
        manifest(f"{_API}/ValidatingAdmissionPolicy", name, spec=policy),
        manifest(f"{_API}/ValidatingAdmissionPolicyBinding", name, spec=binding),
    ]


@asynccontextmanager
async def _webhook(mode):
    over = asyncio.Event()

    async def review(call):
        request = (await call.json())["request"]
        response = {"uid": request["uid"], "allowed": request["operation"] != "CREATE"}
        if response["allowed"] and mode == "hanging":
            await over.wait()
        elif response["allowed"]:
            old = request["oldObject"]["metadata"].get("annotations", {})
            patch = [{"op": "add", "path": "/metadata/annotations", "value": old}]
            response |= {"patchType": "JSONPatch", "patch": _base64(json.dumps(patch).encode())}
        kind = {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview"}
        return web.json_response(kind | {"response": response})

    authority, tls, port = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), free_port()
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    app = web.Application()
    app.router.add_post("/", review)
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
    await runner.setup()
    try:
        if mode != "down":
            await web.TCPSite(runner, "127.0.0.1", port, ssl_context=tls, backlog=1024).start()
        yield {"url": f"https://127.0.0.1:{port}/", "caBundle": _base64(authority.cert_pem.bytes())}
    finally:
        over.set()
        await runner.cleanup()


def _base64(data):
    return b64encode(data).decode()
