"""`pubsub`, `jmeter` and `folder` on GCS, against real programs and emulators."""

import asyncio
import json
import os
import shutil
import sys
import uuid

import aiohttp
import aiokafka
import aiormq
import nats
import pytest
from aiokafka.admin import AIOKafkaAdminClient, NewTopic

from localkube.processes import free_port, output_of
from localkube.programs import fetch
from tests.canary import servers, sites
from tests.canary.bench import failed, literal, passed
from tests.e2e.test_canary_protocols import check
from tests.harness.debian import debian_program
from tests.harness.java import jars_of

__all__ = ["check"]

JAVA = ["java", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Xmx512m"]


async def messages(check, wait="500ms", **source):
    return passed(await check("pubsub", wait=wait, **source)).data["results"]["messages"]


async def test_nats(check, tmp_path):
    program, port = await debian_program("nats-server", "nats-server"), free_port()
    user = {"user": "c", "password": "s3cret!", "permissions": {"subscribe": {"deny": "closed"}}}
    config = {"listen": f"127.0.0.1:{port}", "authorization": {"users": [user]}}
    (tmp_path / "config").write_text(json.dumps(config))
    source = {"url": f"nats://c:s3cret!@127.0.0.1:{port}", "subject": "news"}
    async with servers.listening([program, "-c", tmp_path / "config"], tmp_path, port) as server:
        sender = await nats.connect(source["url"])
        taking = asyncio.create_task(messages(check, nats=source))
        while not taking.done():
            await sender.publish("news", "é".encode())
            await asyncio.wait([taking], timeout=0.05)
        await sender.close()
        assert set(taking.result()) == {"é"}
        for change, cause in (
            ({"subject": "closed"}, "permissions violation"),
            ({"url": f"127.0.0.1:{port}"}, "Authorization Violation"),
        ):
            failed(await check("pubsub", nats=source | change, wait="100ms"), cause)
        asyncio.get_running_loop().call_later(0.5, server.kill)
        failed(await check("pubsub", nats=source, wait="1s"), "nats")


async def test_rabbitmq(check, tmp_path):
    programs, port = await fetch("rabbitmq-server=4.2.5"), free_port()
    env = {"PATH": f"{programs}:{os.environ['PATH']}", "HOME": str(tmp_path)}
    env |= {"ERL_EPMD_PORT": str(epmd := free_port()), "ERL_EPMD_ADDRESS": "127.0.0.1"}
    settings = {"NODENAME": "c@localhost", "NODE_IP_ADDRESS": "127.0.0.1", "NODE_PORT": port}
    settings |= {"MNESIA_BASE": tmp_path, "LOG_BASE": tmp_path, "LOGS": "-"}
    settings |= {"DIST_PORT": free_port(), "ENABLED_PLUGINS_FILE": tmp_path / "plugins"}
    settings["SERVER_ADDITIONAL_ERL_ARGS"] = "-kernel inet_dist_use_interface {127,0,0,1}"
    env |= {f"RABBITMQ_{name}": str(value) for name, value in settings.items()}
    (tmp_path / "epmd").mkdir()
    source = {"host": "127.0.0.1", "port": port, "username": "guest", "password": "guest"}
    async with (
        # RabbitMQ would start a name server of its own, and leave it running.
        servers.listening([programs / "epmd"], tmp_path / "epmd", epmd, env),
        servers.listening([programs / "rabbitmq-server"], tmp_path, port, env),
    ):
        sender = await aiormq.connect(f"amqp://guest:guest@127.0.0.1:{port}")
        await (channel := await sender.channel()).queue_declare("news", durable=True)
        for body in (b"a", b""):
            await channel.basic_publish(body, routing_key="news")
        await sender.close()
        assert await messages(check, rabbitmq=source | {"queue": "news"}) == ["a", ""]
        assert await messages(check, rabbitmq=source | {"queue": "news"}) == []
        failed(await check("pubsub", rabbitmq=source | {"queue": "none"}), "NOT_FOUND")
        wrong = source | {"queue": "news", "password": servers.PASSWORD}
        failed(await check("pubsub", rabbitmq=wrong), "ACCESS_REFUSED")


async def test_kafka(check, tmp_path):
    # Maven spends its time waiting, so the next test's jars come meanwhile.
    jars, _ = await asyncio.gather(jars_of("kafka"), jars_of("jmeter"))
    port, control, config = free_port(), free_port(), tmp_path / "config"
    place, java = f"127.0.0.1:{port}", [*JAVA, "-cp", f"{jars}/*"]
    config.write_text(
        f"process.roles=broker,controller\nnode.id=1\nlog.dirs={tmp_path}/data\n"
        f"listeners=PLAINTEXT://{place},CONTROLLER://127.0.0.1:{control}\n"
        f"controller.listener.names=CONTROLLER\ncontroller.quorum.voters=1@127.0.0.1:{control}\n"
        "offsets.topic.replication.factor=1\noffsets.topic.num.partitions=1\n"
        "group.initial.rebalance.delay.ms=0\n"
    )
    formatting = ["kafka.tools.StorageTool", "format", "-t", uuid.uuid4().hex[:22], "-c", config]
    await output_of([*java, *formatting], timeout=200)
    source = {"brokers": [place], "group": "canary", "topic": "news"}
    async with servers.listening([*java, "kafka.Kafka", config], tmp_path, port):
        await (admin := AIOKafkaAdminClient(bootstrap_servers=place)).start()
        await admin.create_topics([NewTopic("news", 2, 1)])
        await admin.close()
        async with aiokafka.AIOKafkaProducer(bootstrap_servers=place) as sender:
            await sender.send_and_wait("news", b"before the first run")
            assert await messages(check, kafka=source) == []
            for partition in (0, 1):
                await sender.send_and_wait("news", b"%d" % partition, partition=partition)
        assert sorted(await messages(check, "2s", kafka=source)) == ["0", "1"]
        assert await messages(check, kafka=source) == []
        failed(await check("pubsub", kafka=source | {"topic": "none"}), "no topic none")


PLAN = """<jmeterTestPlan version="1.2" properties="5.0"><hashTree>
<TestPlan guiclass="TestPlanGui" testname="plan"/><hashTree>
<ThreadGroup guiclass="ThreadGroupGui" testname="users">
<stringProp name="ThreadGroup.num_threads">1</stringProp>
<elementProp name="ThreadGroup.main_controller" elementType="LoopController">
<boolProp name="LoopController.continue_forever">false</boolProp>
<stringProp name="LoopController.loops">2</stringProp></elementProp></ThreadGroup><hashTree>
<HTTPSamplerProxy guiclass="HttpTestSampleGui" testname="the, page">
<stringProp name="HTTPSampler.path">${__P(url)}</stringProp>
<stringProp name="HTTPSampler.method">GET</stringProp></HTTPSamplerProxy><hashTree/>
</hashTree></hashTree></hashTree></jmeterTestPlan>"""


@pytest.fixture
async def jmeter(tmp_path, monkeypatch):
    """Lays Maven's jars out as JMeter's own download has them."""
    jars = await jars_of("jmeter")
    [config] = jars.glob("ApacheJMeter_config-*")
    await output_of([sys.executable, "-m", "zipfile", "-e", config, tmp_path])
    (tmp_path / "lib/ext").mkdir(parents=True)
    (tmp_path / "lib/junit").mkdir()
    for jar in jars.iterdir():
        (tmp_path / ("lib/ext" if "JMeter_" in jar.name else "lib") / jar.name).symlink_to(jar)
    [launcher] = jars.glob("ApacheJMeter-*")
    launcher = shutil.copy(launcher, tmp_path / "bin")  # JMeter finds its home from there
    java = f"{' '.join(JAVA)} -cp {launcher} org.apache.jmeter.NewDriver"
    (script := tmp_path / "bin/jmeter").write_text(f'#!/bin/sh\nexec {java} "$@"\n')
    script.chmod(0o755)
    monkeypatch.setenv("PATH", f"{script.parent}:{os.environ['PATH']}")


async def test_jmeter(check, jmeter):
    async with sites.serving() as site:
        site.routes["/bad"] = 500
        good, bad, slow, broken = await asyncio.gather(
            check("jmeter", jmx=literal(PLAN), properties=[f"url={site.url}/a;b"]),
            check("jmeter", jmx=literal(PLAN), properties=[f"url={site.url}/bad"]),
            check(
                "jmeter", jmx=literal(PLAN), properties=[f"url={site.url}"], responseDuration="1us"
            ),
            check("jmeter", jmx=literal("<none/>"), expectFailure=True),
        )
    assert passed(good).data["results"]["samples"] == site.hits("/a;b") == 2
    failed(bad, "2 of 2 failed: the, page: Internal Server Error")
    failed(slow, "more than 1us")
    failed(broken, "JMeter")


async def test_sqs(check, tmp_path):
    async with servers.moto(tmp_path) as account:
        sender = servers.s3_client(account["endpoint"], "sqs")
        url = sender.create_queue(QueueName="news")["QueueUrl"]
        envelope = json.dumps({"TopicArn": "arn:aws:sns:us-east-1:1:t", "Message": "inside"})
        for body in (*map(str, range(12)), envelope):
            sender.send_message(QueueUrl=url, MessageBody=body)
        source = account | {"queue": "arn:aws:sqs:us-east-1:123456789012:news"}
        assert await messages(check, "2s", sqs=source) == [*map(str, range(12)), "inside"]
        left = sender.get_queue_attributes(QueueUrl=url, AttributeNames=["All"])["Attributes"]
        assert left["ApproximateNumberOfMessagesNotVisible"] == "0"
        failed(await check("pubsub", sqs=source | {"queue": source["queue"] + "x"}), "not exist")
        sender.close()


async def test_cloud_storage(check, tmp_path):
    url = f"http://127.0.0.1:{(port := free_port())}"
    argv = [sys.executable, "-m", "gcp_storage_emulator", "start", "--host=127.0.0.1"]
    argv += [f"--port={port}", "--in-memory", "--default-bucket=shop"]
    async with servers.listening(argv, tmp_path, port), aiohttp.ClientSession() as session:
        for name in ("in/a.zip", "in/ü b.txt", "in/deep/c.zip", "inner"):
            query = {"uploadType": "media", "name": name}
            upload = f"{url}/upload/storage/v1/b/shop/o"
            (await session.post(upload, params=query, data=b"12345")).raise_for_status()
        google = {"gcpConnection": {"endpoint": url}}
        for path, recursive, names in (
            ("in", False, ["a.zip", "ü b.txt"]),
            ("in", True, ["a.zip", "c.zip", "ü b.txt"]),
            ("**/*.zip", False, ["a.zip", "c.zip"]),
            ("inner", False, ["inner"]),
        ):
            fields = {"path": f"gcs://shop/{path}", "recursive": recursive, "minSize": "5"}
            found = passed(await check("folder", **fields, **google)).data["results"]["files"]
            assert sorted(file["name"] for file in found) == names
        failed(await check("folder", path="gcs://none", **google), "404")
