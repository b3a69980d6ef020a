from pathlib import Path

import pytest
from website import Website, WebsiteSpec, setup

from k8score import ObjectMeta, find_condition
from k8score.builtin import ConfigMap, Deployment


@pytest.fixture
async def create(sandbox):
    """Runs the controller under its own RBAC, and gives a way to create a Website."""
    await sandbox.install(Website)
    await sandbox.apply(Path(__file__).with_name("rbac.yaml"))

    async def create(name, html):
        metadata = ObjectMeta(name=name, namespace=sandbox.namespace)
        site = Website(metadata=metadata, spec=WebsiteSpec(html=html))
        return await sandbox.client.create(Website, site)

    async with sandbox.running(setup, service_account=sandbox.key("website")):
        yield create


async def test_a_website_is_served_listed_and_cleaned_up(sandbox, create):
    client, list_key = sandbox.client, sandbox.key("website-list")
    await client.create(ConfigMap, {"metadata": list_key._asdict()})
    await create("shop", "<h1>Shop</h1>")

    site = await sandbox.until_condition(Website, "shop", "Ready", "False")  # no Pod runs here
    assert find_condition(site.status.conditions, "Ready").message == "0 of 1 are ready"
    assert (await client.get(ConfigMap, site.key)).data == {"index.html": "<h1>Shop</h1>"}
    assert (await client.get(ConfigMap, list_key)).data == {"shop": "13 characters"}

    await client.delete(site)
    await sandbox.until_gone(Deployment, "shop")
    assert (await client.get(ConfigMap, list_key)).data == {}


async def test_a_strangers_config_map_is_left_alone(sandbox, create):
    theirs = {"metadata": sandbox.key("blog")._asdict(), "data": {"their": "data"}}
    before = await sandbox.client.create(ConfigMap, theirs)
    await create("blog", "<h1>Blog</h1>")

    site = await sandbox.until_condition(Website, "blog", "Ready", "False")
    assert find_condition(site.status.conditions, "Ready").reason == "AlreadyOwned"
    assert await sandbox.client.get(ConfigMap, site.key) == before
