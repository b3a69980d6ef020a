"""The values that only canary's chart has."""

from tests.charts.test_charts import rendered
from watchbill_canary.cli.serve import serve


async def test_the_login_and_the_public_pages_get_ports_of_their_own(plane):
    oidc = {"issuerURL": "https://login.test", "clientID": "us", "secretName": "oidc"}
    values = {"externalURL": "https://canary.test", "watchdog": {"secretName": "watchdog"}}
    objects = await rendered(
        plane, "canary", login={"oidc": oidc}, statusPages={"enabled": True}, **values
    )
    ports = {it["name"]: it["port"] for it in objects["Service"]["spec"]["ports"]}
    assert ports == {"metrics": 8080, "api": 8082, "status-page": 8083}
    pod = objects["Deployment"]["spec"]["template"]["spec"]
    [container] = pod["containers"]
    given = {it.partition("=")[0] for it in container["args"][2:]}
    assert {"--login", "--oidc-issuer-url", "--oidc-client-id"} <= given
    assert given <= {flag for option in serve.params for flag in option.opts}
    assert "WATCHDOG_URL" in {it["name"] for it in container["env"]}
    assert {it["name"] for it in container["volumeMounts"]} == {it["name"] for it in pod["volumes"]}
    assert "subjectaccessreviews" in str(objects["ClusterRole"])
    assert "subjectaccessreviews" not in str((await rendered(plane, "canary"))["ClusterRole"])
