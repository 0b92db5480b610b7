"""Real PostgreSQL and SeaweedFS, each in a folder of its own and on ports that were free."""

import json
import os
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import httpx
import psycopg
from obstore.exceptions import BaseError
from obstore.store import S3Store

TOOL = Path(__file__).parents[1] / "hack/tool"


def _free_ports(host, count):
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server((host, 0))).getsockname()[1] for _ in range(count)]


class _Server:
    """`host` is where it listens: loopback, or the node's address for pods."""

    ending = signal.SIGKILL

    def __init__(self, host="127.0.0.1"):
        self.host, self.password = host, secrets.token_hex(12)

    def __enter__(self):
        with ExitStack() as stack:
            self.folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            self.command = self.prepare()
            stack.callback(self._stop)
            self._start()
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_):
        self._stack.close()

    @contextmanager
    def away(self):
        """It crashes, and comes back with what it had stored."""
        self._stop()
        try:
            yield
        finally:
            self._start()

    def _start(self):
        log, deadline = self.folder / "log", time.monotonic() + 180
        with log.open("a") as output:
            self._process = subprocess.Popen([TOOL, *self.command], stdout=output, stderr=output, cwd=self.folder)
        while not self.answers():
            assert self._process.poll() is None, log.read_text()[-3000:]
            assert time.monotonic() < deadline, log.read_text()[-3000:]
            time.sleep(0.1)

    def _stop(self):
        self._process.send_signal(self.ending)
        self._process.wait()


class Postgres(_Server):
    ending = signal.SIGQUIT

    def prepare(self):
        (self.port,) = _free_ports(self.host, 1)
        (self.folder / "password").write_text(self.password)
        subprocess.run([TOOL, "initdb", "--version"], check=True, stdout=subprocess.DEVNULL, cwd="/")
        if os.geteuid() == 0:  # it refuses to run as root
            shutil.chown(self.folder, "postgres")
        flags = ["--username=testrun", "--pwfile=password", "--encoding=UTF8", "--locale=C.UTF-8", "--no-sync"]
        subprocess.run([TOOL, "initdb", *flags, "--auth=md5", "data"], check=True, capture_output=True, cwd=self.folder)
        (self.folder / "data/pg_hba.conf").write_text("host all all all md5\n")
        return ["postgres", "-D", "data", "-h", self.host, "-p", str(self.port), "-k", "", "-F"]

    def url(self, name):
        return f"postgresql://testrun:{self.password}@{self.host}:{self.port}/{name}"

    def answers(self):
        try:
            psycopg.connect(self.url("postgres"), connect_timeout=2).close()
        except psycopg.OperationalError:
            return False
        return True

    def new_database(self):
        name = f"test_{secrets.token_hex(4)}"
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self.url(name)


class S3(_Server):
    def prepare(self):
        names = [f"-{part}.port{kind}" for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")]
        self._ports = dict(zip(names, _free_ports(self.host, len(names)), strict=True))
        self.environment = {
            "AWS_ENDPOINT": f"http://{self.host}:{self._ports['-s3.port']}",
            "AWS_ALLOW_HTTP": "true",
            "AWS_ACCESS_KEY_ID": "testrun",
            "AWS_SECRET_ACCESS_KEY": self.password,
        }
        user = {"name": "testrun", "credentials": [{"accessKey": "testrun", "secretKey": self.password}]}
        (self.folder / "s3.json").write_text(json.dumps({"identities": [user | {"actions": ["Admin"]}]}))
        return [
            *("weed", "server", f"-dir={self.folder}", f"-ip={self.host}", f"-ip.bind={self.host}"),
            *("-master.peers=none", "-master.telemetry=false", "-master.volumeSizeLimitMB=256"),
            *("-volume.max=50", "-volume.minFreeSpace=0", f"-filer.localSocket={self.folder}/filer.sock"),
            *("-s3", "-s3.config=s3.json", "-s3.port.iceberg=0", f"-s3.localSocket={self.folder}/s3.sock"),
            *(f"{name}={port}" for name, port in self._ports.items()),
        ]

    def answers(self):
        config = {name.lower(): value for name, value in self.environment.items() if name != "AWS_ALLOW_HTTP"}
        store = S3Store("tests", config=config, client_options={"allow_http": True}, retry_config={"max_retries": 0})
        try:
            httpx.post(f"http://{self.host}:{self._ports['-filer.port']}/buckets/tests/", trust_env=False)
            store.put("ready", b"x" * 4096)
            return bool(store.get("ready").bytes())
        except (httpx.TransportError, BaseError, OSError):
            return False

    def new_bucket(self):
        """An empty prefix, because SeaweedFS would set up new volumes for each bucket."""
        return f"s3://tests/{secrets.token_hex(4)}"
