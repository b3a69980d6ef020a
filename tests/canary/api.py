"""The HTTP API, as a user calls it."""

from dataclasses import dataclass

import aiohttp

from tests.harness import until

TOKEN = "s3cret"


def token_flag(folder):
    (folder / "token").write_text(TOKEN + "\r\n")
    return f"--api-token-file={folder / 'token'}"


def topology(name="t", /, **spec):
    return {
        "apiVersion": "canaries.flanksource.com/v1",
        "kind": "Topology",
        "metadata": {"name": name},
        "spec": spec,
    }


def lookup(target, path):
    return {"http": [{"url": target.url + path, "display": {"expr": "content"}}]}


def outline(view):
    return {child["name"]: outline(child) for child in view["components"]}


@dataclass
class Api:
    port: int

    async def call(self, method, path, body=None, token=TOKEN, **query):
        url, headers = f"http://127.0.0.1:{self.port}{path}", {"Authorization": f"Bearer {token}"}
        async with aiohttp.request(method, url, params=query, json=body, headers=headers) as reply:
            return reply.status, await reply.json(content_type=None) if reply.status < 503 else None

    async def get(self, path, **query):
        status, body = await self.call("GET", path, token="", **query)
        assert status == 200, body
        return body

    async def checks(self):
        return {item["name"]: item for item in (await self.get("/api/summary"))["checks_summary"]}

    async def states(self, **expected):
        async def reached():
            assert {name: it["state"] for name, it in (await self.checks()).items()} == expected
            return True

        await until(reached)

    async def lists(self, *names):
        """Waits until exactly these are listed, each with a result."""

        async def listed():
            found = await self.checks()
            assert sorted(found) == sorted(names)
            assert all(it["last_runtime"] or it["type"] == "webhook" for it in found.values())
            return [found]

        return (await until(listed))[0]
