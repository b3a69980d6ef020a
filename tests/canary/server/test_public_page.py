"""What the public sees of updates, and when the database is down."""

import asyncio
import re
import time
from xml.etree import ElementTree

import msgspec
import pytest

from checkstore.availability import Times
from checkstore.database import Unavailable
from tests.canary.bench import canary
from tests.canary.history.stories import Process, typed
from tests.harness import until
from watchbill_canary import listeners
from watchbill_status.api import Maintenance, Notifier, StatusPage
from watchbill_status.server import public, public_pages
from watchbill_status.server.access import Access
from watchbill_status.server.publishing import Publisher

GROUPS = [{"name": "Web", "checks": [{"displayName": "Cards", "canary": "c"}]}]


@pytest.fixture
async def shop(tmp_path, aiohttp_client, monkeypatch):
    """One check, which has been down for a minute."""
    monkeypatch.setattr(public, "CACHE_SECONDS", 0.001)
    pages = [typed(StatusPage, "shop", title="Shop", groups=GROUPS)]
    objects = {Notifier: [], Maintenance: [], StatusPage: pages}
    it, now = Process(str(tmp_path / "db"), objects, None), time.time()
    spec = {"alerting": {"failures": 1}, "tcp": [{"name": "private", "endpoint": "private:1"}]}
    await it.follow(canary(spec | {"schedule": "@every 5m"}), now - 61)
    it.record("private", False, now - 60)
    await it.work(now)
    it.pages, it.api = (
        pages,
        await aiohttp_client(listeners.application(it.status.routes(Access()), [])),
    )
    it.public = await aiohttp_client(it.status.public_application())

    async def read(path="/default/shop/", status=200):
        await asyncio.sleep(0.02)
        reply = await it.public.get(path)
        assert reply.status == status
        return await reply.text()

    it.read = read
    yield it
    await it.public.close()
    await it.database.close()


async def post(shop, path, **body):
    reply = await shop.api.post(f"/api/{path}", json={"by": "private person", **body})
    assert reply.status == 201
    return (await reply.json())["id"]


async def test_only_public_updates_are_published_and_they_come_first(shop):
    [incident] = (await (await shop.api.get("/api/incidents")).json())["incidents"]
    path = f"incidents/{incident['id']}/updates"
    await post(shop, path, text="a private guess")
    await post(shop, path, text="<b>The bank</b>", status="identified", public=True)
    posting = {"namespace": "default", "text": "We are looking"}
    await post(shop, "incidents", title="private matter", **posting)
    await post(shop, "incidents", title="private page", public=True, pages=["other"], **posting)
    await post(shop, "incidents", title="private home", public=True, text="t", namespace="other")
    mail = await post(shop, "incidents", title="Late mail", public=True, **posting)

    page, feed = await shop.read(), await shop.read("/default/shop/feed.atom")
    top = page.partition("<h2>Web</h2>")[0]
    for words in ("Cards is down", "&lt;b&gt;The bank", "Late mail", "We are looking"):
        assert words in top
        assert words in feed
    assert "private" not in page + feed

    await post(shop, f"incidents/{mail}/updates", text="Sent", status="resolved", public=True)
    top, _, past = (await shop.read()).partition("Past incidents")
    assert "Late mail" not in top
    assert past.index("Late mail") < past.index("Sent") < past.index("We are looking")


@pytest.mark.parametrize("how", ["fails", "hangs"])
async def test_the_last_good_page_outlasts_the_database(shop, monkeypatch, how):
    await shop.read()
    over = asyncio.Event()

    async def read(*_):
        if how == "hangs":
            await over.wait()
        raise Unavailable("private host")

    with monkeypatch.context() as patch:
        patch.setattr(public, "_PATIENCE_SECONDS", 0.05)
        patch.setattr(shop.database, "read", read)
        page = await shop.read()
        assert re.search(r"cannot be updated. It is how things were \d+s ago", page)
        assert "Cards is down" in page
        assert "Cards is down" in await shop.read("/default/shop/feed.atom")
        assert "Web: Unknown" in await shop.read("/default/shop/Web.svg")
        over.set()
        # An edit may have withdrawn something, so what was there before it is not served.
        shop.pages[0] = typed(StatusPage, "shop", title="Edited", groups=GROUPS)
        assert "<h1>Status unknown</h1>" in await shop.read(status=503)
    assert "Some systems are down" in await shop.read()


async def test_an_edited_page_is_made_unasked_and_from_what_is_known(shop, monkeypatch):
    await shop.read()
    made, build = [], Publisher.build

    async def noting(publisher, page, now):
        made.append((page.spec.title, list(publisher._records)))
        return await build(publisher, page, now)

    monkeypatch.setattr(Publisher, "build", noting)
    shop.pages[0] = typed(StatusPage, "shop", title="Edited", groups=GROUPS)
    await until(lambda: made)
    assert made == [("Edited", [("c", "")])]


async def test_the_root_leads_to_the_only_page(shop):
    assert "<h1>Shop</h1>" in await shop.read("/")
    shop.pages.append(typed(StatusPage, "second", title="Second", groups=GROUPS))
    assert "shop" not in await shop.read("/", 404)


async def test_only_the_logo_may_come_from_elsewhere(shop):
    looks = {"logo": 'https://img.test/a.png?"x', "link": "https://shop.test/"}
    shop.pages[0] = typed(StatusPage, "shop", title="Shop", groups=GROUPS, **looks)
    reply = await shop.public.get("/default/shop/")
    assert reply.headers["Content-Encoding"] == "gzip"
    assert reply.headers["Content-Security-Policy"].endswith("img-src data: https://img.test")
    assert (
        '<a href="https://shop.test/"><img src="https://img.test/a.png?&quot;x"'
        in await reply.text()
    )
    for field in looks:
        with pytest.raises(msgspec.ValidationError):
            typed(StatusPage, "shop", title="Shop", groups=GROUPS, **{field: "javascript:1"})


@pytest.mark.parametrize(("down", "kind"), [(0, "up"), (1, "short"), (899, "short"), (900, "down")])
def test_a_day_with_a_short_outage_is_amber(down, kind):
    assert public_pages._bar(Times(86400 - down, down, 0, 0), 0).startswith(f'<i class="{kind}"')


async def test_a_badge_fits_japanese(shop):
    groups = [GROUPS[0] | {"name": "決済サービス"}]
    shop.pages[0] = typed(StatusPage, "shop", title="Shop", groups=groups)
    badge = ElementTree.fromstring(await shop.read("/default/shop/決済サービス.svg"))
    name, state = badge.findall(".//{*}text")
    assert int(name.get("textLength")) == 6 * 11 < int(state.get("x")) - int(name.get("x"))
