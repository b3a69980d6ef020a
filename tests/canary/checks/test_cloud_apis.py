"""Stand-ins for Google Cloud, Dynatrace and Azure DevOps, written from their published APIs."""

import base64
import json
from datetime import UTC, datetime, timedelta
from ipaddress import ip_network
from urllib.parse import parse_qs

import pytest
from aiohttp import web
from joserfc import jwk, jwt

from tests.canary import sites
from tests.canary.bench import ALLOWED, cel, failed, invalid, literal, passed

pytestmark = pytest.mark.asyncio(loop_scope="session")

TOKEN = "ya29.a-token"


def ago(**time):
    return (datetime.now(UTC) - timedelta(**time)).isoformat().replace("+00:00", "Z")


def paged(key, items, asked="pageToken", given="nextPageToken", **rest):
    """One item a page."""

    def answer(request):
        at = int(request.query.get(asked, 0))
        more = {given: str(at + 1)} if at + 1 < len(items) else {}
        return web.json_response({key: items[at : at + 1], **more, **rest})

    return answer


async def test_a_service_account_lists_every_page_of_a_bucket(check, site):
    key, uri = jwk.RSAKey.generate_key(2048), f"{site.url}/token"
    account = {"type": "service_account", "client_email": "c@p.example", "token_uri": uri}
    account |= {"private_key": key.as_pem(private=True).decode(), "private_key_id": "k"}
    objects = [{"name": f"in/{n}", "size": "12", "updated": ago(hours=2)} for n in ("", "a", "b")]
    site.routes["/token"] = {"access_token": TOKEN}
    site.routes["/storage/v1/b/shop/o"] = paged("items", objects, kind="storage#objects")
    google = {"endpoint": site.url, "credentials": literal(json.dumps(account))}
    fields = {"path": "gcs://shop/in", "gcpConnection": google}

    passed(await check("folder", minCount=2, maxCount=2, minSize="12", **fields))
    claims = jwt.decode(parse_qs(site.seen[0].body)["assertion"][0], key).claims
    assert claims["iss"] == "c@p.example"
    assert site.seen[-1].headers["Authorization"] == f"Bearer {TOKEN}"
    failed(await check("folder", maxAge="1h", **fields), "older than 1h")

    denied = {"error": {"message": f"{TOKEN} may not list"}}
    site.routes["/storage/v1/b/shop/o"] = lambda _: web.json_response(denied, status=403)
    failed(await check("folder", **fields), "403 *** may not list")
    site.routes["/storage/v1/b/shop/o"] = {}
    failed(await check("folder", **fields), "does not answer as Cloud Storage does")
    site.routes["/token"] = 400
    failed(await check("folder", expectFailure=True, **fields), "Google's login failed")
    google["credentials"] = literal("{")
    invalid(await check("folder", **fields), "key file")


async def test_the_process_own_token_goes_only_to_google(check, site, monkeypatch):
    # The library reads GCE_METADATA_HOST once, when it is imported.
    host = "google.auth.compute_engine._metadata._GCE_METADATA_HOST"
    monkeypatch.setattr(host, f"127.0.0.1:{site.port}")
    monkeypatch.delenv("GOOGLE_APPLICATION_CREDENTIALS", raising=False)
    ambient = check.under(allowed=ALLOWED | {"ambient-credentials"})
    await ambient("folder", path="gcs://b", gcpConnection={"endpoint": site.url})
    assert [seen.headers.get("Authorization") for seen in site.seen] == [None]
    # The stand-in gives no token, so the check ends before it would turn to Google.
    guarded = ambient.under(denied_networks=(ip_network("0.0.0.0/0"), ip_network("::/0")))
    failed(await guarded("folder", path="gcs://b"), "Google's login failed")
    assert site.seen[1].headers["Metadata-Flavor"] == "Google"


@pytest.mark.parametrize(
    ("runs", "cause"),
    [
        ([("RUNNING", 0), ("SKIPPED", 1), ("SUCCESSFUL", 2), ("FAILED", 3)], ""),
        ([("RUNNING", 0), ("SUCCESSFUL", 7)], "7h old, more than 6h"),
        ([("FAILED", 1), ("SUCCESSFUL", 2)], "the latest backup is FAILED"),
        ([("RUNNING", 0)], "no finished backup"),
        ([], "no finished backup"),
    ],
)
async def test_the_latest_finished_backup_decides(check, site, runs, cause):
    items = [{"id": "1", "status": status, "endTime": ago(hours=age)} for status, age in runs]
    site.routes["/v1/projects/p/instances/i/backupRuns"] = paged("items", items)
    gcp = {"project": "p", "instance": "i", "gcpConnection": {"endpoint": site.url}}
    result = await check("databaseBackup", gcp=gcp, maxAge="6h")
    assert failed(result, cause) if cause else passed(result)


async def test_messages_of_google_are_confirmed_up_to_the_limit(check, site):
    waiting = [str(number) for number in range(1030)]

    async def pull(request):
        taken = waiting[: (await request.json())["maxMessages"]]
        messages = [(it, base64.b64encode(it.encode()).decode()) for it in taken]
        received = [{"ackId": it, "message": {"data": data}} for it, data in messages]
        return web.json_response({"receivedMessages": received} if taken else {})

    async def confirm(request):
        for id in (await request.json())["ackIds"]:
            waiting.remove(id)
        return web.json_response({})

    path = "/v1/projects/p/subscriptions/s"
    site.routes |= {f"{path}:pull": pull, f"{path}:acknowledge": confirm}
    source = {"endpoint": site.url, "project_id": "p", "subscription": "s"}
    for wait, count in (("1m", 1000), ("100ms", 30)):
        found = passed(await check("pubsub", pubsub=source, wait=wait)).data["results"]["messages"]
        assert len(found) == count
    assert (found[-1], waiting) == ("1029", [])
    failed(await check("pubsub", pubsub=source, wait="10ms", markFailOnEmpty=True), "no message")

    async def only_for_those_who_wait(request):
        """Google's docs allow an empty answer to a pull that does not wait."""
        if (await request.json())["returnImmediately"]:
            return web.json_response({})
        if site.hits(f"{path}:acknowledge"):
            await sites.never(request)
        return web.json_response(
            {"receivedMessages": [{"ackId": "a", "message": {"data": "aGk="}}]}
        )

    site.seen.clear()
    site.routes |= {f"{path}:pull": only_for_those_who_wait, f"{path}:acknowledge": {}}
    assert passed(await check("pubsub", pubsub=source, wait="1s")).data["results"]["messages"] == [
        "hi"
    ]
    site.routes[f"{path}:pull"] = sites.never
    failed(await check("pubsub", pubsub=source, wait="10ms", timeout=1), "timed out")


async def test_dynatrace(check, site):
    tags = [{"key": "team", "value": "shop"}, {"key": "bare"}]
    problems = [{"title": it, "severityLevel": "ERROR", "entityTags": tags} for it in "ab"]
    site.routes["/e/1/api/v2/problems"] = paged("problems", problems, "nextPageKey", "nextPageKey")
    fields = {"host": f"127.0.0.1:{site.port}/e/1", "scheme": "http", "apiKey": literal(TOKEN)}
    test = cel(
        "results.map(p, p.title + p.severity + p.labels.team) == ['aERRORshop', 'bERRORshop']"
    )
    passed(await check("dynatrace", test=test, **fields))
    assert site.seen[1].path.endswith("problems?nextPageKey=1")
    assert site.seen[1].headers["Authorization"] == f"Api-Token {TOKEN}"
    problems[0]["status"], problems[1]["status"] = "CLOSED", "OPEN"
    failed(await check("dynatrace", **fields), "open problems: b")
    site.routes["/e/1/api/v2/problems"] = {}
    failed(await check("dynatrace", **fields), "does not answer as Dynatrace does")


async def test_azure_devops(check, site):
    def pipelines(request):
        if request.query.get("continuationToken") == "next":
            return web.json_response({"value": [{"id": 2, "name": "C++ (nightly"}]})
        more = {"x-ms-continuationtoken": "next"}
        return web.json_response({"value": [{"id": 1, "name": "web"}]}, headers=more)

    def run(pipeline, id, result, branch="main", state="completed"):
        brief = {"id": id, "state": state, "result": result}
        brief |= {"createdDate": "2026-01-01T00:00:00.1234567Z"}
        brief |= {"finishedDate": "2026-01-01T00:00:09.1234567Z"}
        resources = {"repositories": {"self": {"refName": f"refs/heads/{branch}"}}}
        whole = brief | {"resources": resources, "variables": {"env": {"value": branch}}}
        site.routes[f"{base}/{pipeline}/runs/{id}"] = whole
        site.routes.setdefault(f"{base}/{pipeline}/runs", {"value": []})["value"].append(brief)

    site.routes[base := "/org/a shop/_apis/pipelines"] = pipelines
    run(1, 9, "unknown", state="inProgress")
    run(1, 8, "succeeded", "feature/x")
    run(1, 7, "failed")
    run(2, 6, "canceled")
    fields = {"organization": f"{site.url}/org", "project": "a shop"}
    fields["personalAccessToken"] = literal(TOKEN)

    for given, cause in (
        ({"pipeline": "^w"}, ""),
        ({"pipeline": "^w", "branch": ["feature/x"]}, ""),
        ({"pipeline": "^w", "branch": ["main"]}, "run 7 of web ended as failed"),
        ({"pipeline": "^w", "variables": {"env": "main"}}, "run 7"),
        ({"pipeline": "^w", "thresholdMillis": 8000}, "took 9000ms"),
        ({"pipeline": "^w", "branch": ["other"]}, "no finished run matches"),
        ({"pipeline": "C++ (nightly"}, "ended as canceled"),
        ({"pipeline": "misspelt"}, "no pipeline matches"),
        ({}, "ended as canceled"),
    ):
        result = await check("azureDevops", **fields, **given)
        assert failed(result, cause) if cause else passed(result)
    assert base64.b64decode(site.seen[0].headers["Authorization"][6:]).decode() == f":{TOKEN}"
    site.routes[base] = 203
    failed(await check("azureDevops", **fields), "203 with a login page")
