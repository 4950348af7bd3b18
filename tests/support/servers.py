"""Runs real PostgreSQL and SeaweedFS servers, and hosts in network namespaces that can reach nothing else."""

import json
import os
import secrets
import shutil
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import boto3
import botocore.config
import botocore.exceptions
import psutil
import pytest

from sandboxes.builds import toolchains
from tests.support.cli import eventually
from tests.support.users import DROP, NOBODY

KEY_ID = "made-up-id"
SECRET = "made-up-secret"


class Postgres:
    """A PostgreSQL server, on a Unix socket or at an address."""

    def __init__(self, folder, address="", inside=()):
        self.folder = folder
        self.address = address
        self.inside = inside
        self.initdb = max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None) or shutil.which("initdb")
        assert self.initdb, "PostgreSQL is not installed."
        self.url = f"postgres://tests@{address}/postgres" + ("" if address else f"?host={folder}")
        self._run("initdb", "--username=tests", "--auth=trust", "--encoding=UTF8", "--locale=C", "--no-sync")
        with open(f"{folder}/data/pg_hba.conf", "a") as rules:
            rules.write("host all tests samenet trust\n")

    def _run(self, program, *args):
        argv = [*self.inside, *DROP, Path(self.initdb).with_name(program), "-D", f"{self.folder}/data", *args]
        subprocess.run(argv, cwd="/", check=True, stdout=subprocess.DEVNULL)

    def start(self):
        options = f"-k {self.folder} -c listen_addresses={self.address} -c fsync=off -c max_connections=200"
        self._run("pg_ctl", "start", "-w", "-l", f"{self.folder}/log", "-o", options)

    def stop(self):
        """Stops the server at once, as a crash would."""
        self._run("pg_ctl", "stop", "-m", "immediate")

    def processes(self):
        first = psutil.Process(int(Path(self.folder, "data/postmaster.pid").read_text().split()[0]))
        return [first, *first.children()]


@contextmanager
def postgres(address="", inside=()):
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        if DROP:
            os.chown(folder, NOBODY, NOBODY)
        (server := Postgres(folder, address, inside)).start()
        try:
            yield server
        finally:
            with suppress(subprocess.CalledProcessError):
                server.stop()


class Store:
    """An S3-compatible server with one bucket."""

    def __init__(self, folder, address, inside):
        self.folder = folder
        self.address = address
        self.inside = inside
        self.origin = f"http://{address}:8333"
        login = {"name": "tests", "credentials": [{"accessKey": KEY_ID, "secretKey": SECRET}]}
        (folder / "s3.json").write_text(
            json.dumps({"identities": [login | {"actions": ["Admin", "Read", "Write", "List"]}]})
        )
        self.env = {
            "FULLBENCH_S3_URL": f"{self.origin}/bench/site",
            "FULLBENCH_S3_KEY_ID": KEY_ID,
            "FULLBENCH_S3_SECRET": SECRET,
        }

    def start(self):
        [place] = toolchains.layers(["seaweedfs=4.18"]).values()
        options = [f"-dir={self.folder}", f"-ip={self.address}", "-s3", f"-s3.config={self.folder}/s3.json"]
        options += ["-master.volumeSizeLimitMB=512", "-volume.max=100", "-volume.preStopSeconds=0"]
        with (self.folder / "log").open("a") as log:
            argv = [*self.inside, place / "bin/weed", "server", *options]
            self.process = subprocess.Popen(
                argv, cwd=self.folder, stdout=log, stderr=log, env={"PATH": os.environ["PATH"]}
            )
        eventually(self._takes_files)

    def _takes_files(self):
        assert self.process.poll() is None, (self.folder / "log").read_text()[-2000:]
        config = botocore.config.Config(retries={"total_max_attempts": 1}, proxies={}, connect_timeout=1)
        client = boto3.client(
            "s3",
            "us-east-1",
            endpoint_url=self.origin,
            aws_access_key_id=KEY_ID,
            aws_secret_access_key=SECRET,
            config=config,
        )
        with suppress(botocore.exceptions.BotoCoreError, botocore.exceptions.ClientError):
            if not client.list_buckets()["Buckets"]:
                client.create_bucket(Bucket="bench")
            return client.put_object(Bucket="bench", Key="ready", Body=b"1")

    def stop(self):
        self.process.kill()
        self.process.wait()


class Network:
    """A network of namespaces: one for the servers and a bridge, and one for each host."""

    def __init__(self, stack):
        self.stack = stack
        self.name = f"fb{secrets.token_hex(3)}"
        self.hosts = 2
        taken = subprocess.run(["ip", "route"], capture_output=True, text=True, check=True).stdout
        self.subnet = next(each for _ in range(99) if (each := f"10.231.{secrets.randbelow(250)}.") not in taken)
        self.address = f"{self.subnet}1"
        self.hub = self._namespace("hub")
        self._ip(self.hub, "link add hub type bridge", f"addr add {self.address}/24 dev hub", "link set hub up")
        self._plug([], self.name, 2)

    def _namespace(self, name):
        subprocess.run(["ip", "netns", "add", full := f"{self.name}-{name}"], check=True)
        self.stack.callback(subprocess.run, ["ip", "netns", "delete", full], check=True)
        self._ip(inside := ["nsenter", f"--net=/run/netns/{full}"], "link set lo up")
        return inside

    def _ip(self, inside, *commands):
        subprocess.run([*inside, "ip", "-batch", "-"], input="\n".join(commands), text=True, check=True)

    def _plug(self, inside, link, number):
        pair = f"link add {link} type veth peer name port{number} netns {self.name}-hub"
        self._ip(inside, pair, f"addr add {self.subnet}{number}/24 dev {link}", f"link set {link} up")
        self._ip(self.hub, f"link set port{number} master hub up")

    def host(self):
        """Adds a host, and returns its number and the prefix of a command that runs on it."""
        self.hosts += 1
        self._plug(inside := self._namespace(self.hosts), "eth0", self.hosts)
        return self.hosts, inside

    def connect(self, number, is_connected):
        """Connects or disconnects a host. A disconnected host's packets vanish without any error."""
        self._ip(self.hub, f"link set port{number} {'master hub' if is_connected else 'nomaster'}")


@contextmanager
def site(folder):
    """Yields a network that has a database and a store, with the settings that each of its hosts needs."""
    if os.geteuid():
        pytest.skip("Network namespaces need root.")
    with ExitStack() as stack:
        network = Network(stack)
        network.database = stack.enter_context(postgres(network.address, network.hub))
        (folder / "store").mkdir()
        network.store = Store(folder / "store", network.address, network.hub)
        stack.callback(lambda: network.store.stop())
        network.store.start()
        network.env = network.store.env | {
            "DATABASE_URL": network.database.url,
            "FULLBENCH_SECRET_KEY": "made-up-" * 8,
            "FULLBENCH_SIGNING_KEY": "A" * 43 + "=",
            "FULLBENCH_ENCRYPTION_KEYS": "B" * 42 + "A=",
            "no_proxy": f"{os.environ.get('no_proxy', '')},{network.address}",
        }
        yield network
