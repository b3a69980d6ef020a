"""Real servers on loopback. Each yields the fields of a check that passes against it."""

import asyncio
import json
import os
import ssl
import sys
import tempfile
import threading
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from urllib.parse import quote

import aiohttp
import trustme

from dev.debian import install_missing
from localkube.processes import free_port, output_of, running, until_ready
from localkube.programs import fetch
from tests.canary.bench import literal

PASSWORD = "p@ss/w#rd $(x) ;%zz?é"
LOGIN = {"username": literal("canary"), "password": literal(PASSWORD)}
KEYS = {"accessKey": literal("canary"), "secretKey": literal("s3cret/key+0123")}
AUTHORITY = trustme.CA()
CA = AUTHORITY.cert_pem.bytes().decode()
# PostgreSQL and OpenSearch refuse to run as root.
NOT_ROOT = ["unshare", "--map-user=1000", "--map-group=1000"] if os.geteuid() == 0 else []


def certificate(folder):
    """A file with the key and the certificate of `localhost`."""
    AUTHORITY.cert_pem.write_to_path(folder / "ca.pem")
    AUTHORITY.issue_cert("localhost").private_key_and_cert_chain_pem.write_to_path(folder / "tls")
    (folder / "tls").chmod(0o600)
    return folder / "tls"


def tls_context():
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    AUTHORITY.issue_cert("localhost").configure_cert(context)
    return context


@asynccontextmanager
async def listening(argv, folder, port, env=None, says=""):
    log = folder / "log"

    async def ready():
        with suppress(OSError):
            (await asyncio.open_connection("127.0.0.1", port))[1].close()
            return says in log.read_text(errors="replace")

    async with running(argv, log=log, env=env and os.environ | env, grace=1) as process:
        await until_ready(folder.name, process, log, ready, timeout=400)
        yield process


@asynccontextmanager
async def silent():
    """A port that accepts connections and never answers."""
    links = []
    async with await asyncio.start_server(lambda _, w: links.append(w), "127.0.0.1", 0) as server:
        try:
            yield server.sockets[0].getsockname()[1]
        finally:
            for link in links:
                link.transport.abort()


@asynccontextmanager
async def stalling(port, replies):
    """Relays that many pieces from the server. Yields its port, and the clients still there."""
    clients = set()

    async def copy(source, sink, pieces):
        with suppress(OSError):
            while pieces and (data := await source.read(65536)):
                sink.write(data)
                pieces -= 1
            if pieces:
                sink.close()

    async def relay(reader, writer):
        clients.add(writer)
        answers, server = await asyncio.open_connection("127.0.0.1", port)
        await asyncio.gather(copy(reader, server, -1), copy(answers, writer, replies))
        server.close()
        writer.close()
        clients.remove(writer)

    async with await asyncio.start_server(relay, "127.0.0.1", 0) as front:
        yield front.sockets[0].getsockname()[1], clients


@asynccontextmanager
async def postgres(folder, ssl="on"):
    programs, port, data = await fetch("postgresql=18.6"), free_port(), folder / "data"
    (folder / "password").write_text(PASSWORD, encoding="utf-8")
    options = ["-Ucanary", "-Ascram-sha-256", f"--pwfile={folder}/password", "-EUTF8", "--no-sync"]
    await output_of([*NOT_ROOT, programs / "initdb", "--no-locale", *options, data])
    tls = certificate(folder)
    argv = [
        *NOT_ROOT,
        programs / "postgres",
        "-D",
        data,
        "-h127.0.0.1",
        f"-p{port}",
        "-k",
        "",
        f"--ssl={ssl}",
    ]
    argv += [f"--ssl_cert_file={tls}", f"--ssl_key_file={tls}"]
    async with listening(argv, folder, port, says="ready to accept"):
        yield {"url": f"postgres://$(username):$(password)@127.0.0.1:{port}/postgres", **LOGIN}


@asynccontextmanager
async def postgres_at_a_url():
    """Gives a URL with the login in it, as `--db` takes."""
    with tempfile.TemporaryDirectory() as folder:
        async with postgres(Path(folder)) as fields:
            login = f"canary:{quote(PASSWORD, '')}"
            yield fields["url"].replace("$(username):$(password)", login)


@asynccontextmanager
async def mysql(folder, *flags):
    port, tls = free_port(), certificate(folder)
    argv = [await fetch("mysql-server=9.6.0") / "mysqld", "--no-defaults", "--user=root"]
    argv += [f"--datadir={folder}/data", "--performance-schema=off", "--skip-log-bin"]
    await output_of([*argv, "--initialize-insecure"], timeout=400)
    users = f"CREATE USER canary IDENTIFIED BY '{PASSWORD}';\nGRANT ALL ON *.* TO canary;\n"
    (folder / "init").write_text(users, encoding="utf-8")
    argv += [f"--port={port}", "--bind-address=127.0.0.1", "--mysqlx=off", "--socket="]
    argv += [f"--init-file={folder}/init", f"--ssl-cert={tls}", f"--ssl-key={tls}", *flags]
    async with listening(argv, folder, port, says="ready for connections"):
        yield {"url": f"$(username):$(password)@tcp(127.0.0.1:{port})/mysql", **LOGIN}


@asynccontextmanager
async def redis(folder):
    port, tls = free_port(), certificate(folder)
    argv = [await fetch("valkey-server=9.1.0") / "valkey-server", "--bind", "127.0.0.1"]
    argv += ["--port", 0, "--tls-port", port, "--tls-cert-file", tls, "--tls-key-file", tls]
    argv += ["--tls-auth-clients", "no", "--requirepass", PASSWORD, "--save", "", "--dir", folder]
    async with listening(argv, folder, port):
        trust = {"ca": literal(CA)}
        yield {"url": f"localhost:{port}", "password": literal(PASSWORD), "tlsConfig": trust}


@asynccontextmanager
async def mongodb(folder):
    from pymongo import AsyncMongoClient

    port = free_port()
    argv = [await fetch("mongodb=8.3.7") / "mongod", "--bind_ip=127.0.0.1", f"--port={port}"]
    argv += [f"--dbpath={folder}", "--auth", "--nounixsocket"]
    async with listening(argv, folder, port, says="Waiting for connections"):
        async with AsyncMongoClient("127.0.0.1", port) as client:
            await client.admin.command("createUser", "canary", pwd=PASSWORD, roles=[])
        yield {"url": f"mongodb://$(username):$(password)@127.0.0.1:{port}", **LOGIN}


@asynccontextmanager
async def ldap(folder, scheme="ldaps", *, has_tls=True):
    install_missing({"/usr/sbin/slapd": "slapd"})  # conda-forge's openldap has no server
    port, tls, config = free_port(), certificate(folder), folder / "slapd.conf"
    secured = f"TLSCertificateFile {tls}\nTLSCertificateKeyFile {tls}\n" * has_tls
    config.write_text(
        f"include /etc/ldap/schema/core.schema\n{secured}"
        f"database ldif\ndirectory {folder}\nsuffix o=shop\n"
        f'rootdn cn=canary,o=shop\nrootpw "{PASSWORD}"\n',
        encoding="utf-8",
    )
    people = [f"dn: cn={n},o=shop\nobjectClass: person\ncn: {n}\nsn: {n}\n" for n in ("a", "b")]
    entries = ["dn: o=shop\nobjectClass: organization\no: shop\n", *people]
    (folder / "entries").write_text("\n".join(entries))
    await output_of(["/usr/sbin/slapadd", "-f", config, "-l", folder / "entries"])
    argv = ["/usr/sbin/slapd", "-d0", "-f", config, "-h", f"{scheme}://127.0.0.1:{port}"]
    async with listening(argv, folder, port):
        yield LOGIN | {
            "url": f"{scheme}://127.0.0.1:{port}",
            "username": literal("cn=canary,o=shop"),
            "skipTLSVerify": True,
            "bindDN": "o=shop",
            "userSearch": "(&(objectClass=person)(cn=*))",
        }


def s3_client(endpoint, service="s3"):
    import boto3

    access, secret = (key["value"] for key in KEYS.values())
    session = boto3.Session(access, secret, region_name="us-east-1")
    return session.client(service, endpoint_url=endpoint)


@asynccontextmanager
async def s3(folder):
    port, (access, secret) = free_port(), (key["value"] for key in KEYS.values())
    identity = {"name": "c", "credentials": [{"accessKey": access, "secretKey": secret}]}
    actions = {"actions": ["Admin", "Read", "Write", "List"]}
    (folder / "s3.json").write_text(json.dumps({"identities": [identity | actions]}))
    argv = [await fetch("seaweedfs=4.18") / "weed", "-logtostderr", "server", f"-dir={folder}"]
    argv += ["-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-s3.ip.bind=127.0.0.1", "-s3"]
    argv += ["-master.telemetry=false", "-master.volumeSizeLimitMB=64", "-volume.max=100"]
    argv += [f"-s3.config={folder}/s3.json", f"-s3.port={port}", "-s3.port.iceberg=0"]
    argv += ["-master.raftHashicorp", f"-s3.port.grpc={free_port()}"]
    for part in ("master", "volume", "filer"):
        argv += [f"-{part}.port={free_port()}", f"-{part}.port.grpc={free_port()}"]
    async with listening(argv, folder, port):
        client = s3_client(endpoint := f"http://127.0.0.1:{port}")
        client.create_bucket(Bucket="shop")
        client.put_object(Bucket="shop", Key="first", Body=b"x" * 4096)
        client.close()
        yield {"endpoint": endpoint, "bucketName": "shop", "objectPath": "/a b/ü+.txt", **KEYS}


@asynccontextmanager
async def opensearch(folder):
    programs, port = await fetch("opensearch=3.5.0"), free_port()
    home = programs.parent / "libexec/opensearch"
    (home / "plugins").mkdir(exist_ok=True)
    settings = {"network.host": "127.0.0.1", "http.port": port, "transport.port": free_port()}
    settings |= {"discovery.type": "single-node", "path.data": folder, "path.logs": folder}
    settings["cluster.routing.allocation.disk.threshold_enabled"] = "false"
    argv = [*NOT_ROOT, home / "bin/opensearch", *(f"-E{k}={v}" for k, v in settings.items())]
    env = {
        "OPENSEARCH_JAVA_HOME": str(programs.parent / "lib/jvm"),
        "OPENSEARCH_TMPDIR": str(folder),
    }
    env["OPENSEARCH_JAVA_OPTS"] = "-Xms512m -Xmx512m -XX:TieredStopAtLevel=1"
    async with listening(argv, folder, port, env, says="] started"):
        url, lines = f"http://127.0.0.1:{port}", ['{"index": {}}\n{"role": "web"}\n'] * 10_001
        lines.append('{"index": {}}\n{"role": "api"}\n')
        async with aiohttp.ClientSession(headers={"Content-Type": "application/json"}) as session:
            reply = await session.post(f"{url}/logs/_bulk?refresh=true", data="".join(lines))
            assert not (await reply.json())["errors"]
        query = '{"query": {"term": {"role": "api"}}}'
        yield {"url": url, "index": "logs", "query": query, "results": 1}


def tree(folder):
    """Three files, at three depths. `old.zip` is ten minutes old."""
    (folder / "sub/deep").mkdir(parents=True)
    for name in ("old.zip", "sub/ü.zip", "sub/deep/c.txt"):
        (folder / name).write_bytes(b"x" * 10)
    then = (folder / "old.zip").stat().st_mtime - 600
    os.utime(folder / "old.zip", (then, then))
    return folder


@asynccontextmanager
async def sftp(folder):
    programs, port = await fetch("openssh=10.5p1"), free_port()
    await output_of([programs / "ssh-keygen", "-qN", "", "-ted25519", "-f", folder / "key"])
    hashed = (await output_of([programs / "openssl", "passwd", "-6", PASSWORD])).strip()
    (folder / "passwd").write_text(f"canary:{hashed}:0:0::/:/bin/sh\nsshd:*:99:99::/:/bin/false\n")
    (folder / "config").write_text(
        f"ListenAddress 127.0.0.1:{port}\nHostKey {folder}/key\nPidFile none\nPermitRootLogin yes\n"
        "PerSourcePenalties no\nMaxStartups 100\nSubsystem sftp internal-sftp\n"
    )
    # Only a mount namespace of its own sees the account, and the empty folder that sshd wants.
    script = 'mount --bind "$0" /etc/passwd && mount -t tmpfs -o mode=755 none /var'
    script += ' && mkdir /var/empty && exec "$@"'
    argv = ["unshare", "--mount", "sh", "-c", script, folder / "passwd"]
    async with listening([*argv, programs / "sshd", "-Def", folder / "config"], folder, port):
        server = {"host": "127.0.0.1", "port": port, "hostKey": (folder / "key.pub").read_text()}
        yield {"path": str(tree(folder / "files")), "sftpConnection": server | LOGIN}


@asynccontextmanager
async def smb(folder):
    install_missing({"/usr/sbin/smbd": "samba"})
    port, config = free_port(), folder / "smb.conf"
    places = ("private dir", "lock directory", "state directory", "cache directory")
    config.write_text(
        f"[global]\ninterfaces = 127.0.0.1\nbind interfaces only = yes\nsmb ports = {port}\n"
        + "".join(f"{place} = {folder}\n" for place in (*places, "pid directory", "ncalrpc dir"))
        + f"load printers = no\ndisable netbios = yes\n[files]\npath = {tree(folder / 'files')}\n"
    )
    script = 'printf "%s\\n%s\\n" "$0" "$0" | smbpasswd -c "$1" -sa root'
    await output_of(["/bin/sh", "-c", script, PASSWORD, config])
    argv = ["/usr/sbin/smbd", "-F", "--no-process-group", "--debug-stdout", "-s", config]
    async with listening(argv, folder, port):
        server = LOGIN | {"port": port, "username": literal("root")}
        yield {"path": "smb://127.0.0.1/files", "smbConnection": server}


@asynccontextmanager
async def restic(folder):
    programs, path = await fetch("restic=0.18.1"), os.environ["PATH"]
    env = {"RESTIC_REPOSITORY": str(folder / "repository"), "RESTIC_PASSWORD": PASSWORD}
    for arguments in (["init"], ["backup", tree(folder / "files")]):
        await output_of([programs / "restic", "--no-cache", *arguments], env=env)
    os.environ["PATH"] = f"{path}:{programs}"
    try:
        yield {
            "repository": env["RESTIC_REPOSITORY"],
            "password": literal(PASSWORD),
            "maxAge": "1h",
        }
    finally:
        os.environ["PATH"] = path


@asynccontextmanager
async def moto(folder):
    port = free_port()
    argv = [Path(sys.executable), "-m", "moto.server", "-H127.0.0.1", f"-p{port}"]
    async with listening(argv, folder, port, {"AWS_EC2_METADATA_DISABLED": "true"}):
        yield {"endpoint": f"http://127.0.0.1:{port}", **KEYS}


def held():
    """The descriptors and the threads of this process, less those of the loop's own pool."""
    threads = [each for each in threading.enumerate() if not each.name.startswith("asyncio_")]
    return len(list(Path("/proc/self/fd").iterdir())), len(threads)
