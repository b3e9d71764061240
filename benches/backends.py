"""The first ingest from Cloud Storage and from git, beside the bare reading of the same versions."""

import json
import socket
import subprocess
import sys
import time
import urllib.request
from contextlib import suppress
from dataclasses import replace
from typing import Any

import report
import s3
from measure import Bench, Command
from workloads import Workload

VERSIONS = 300  # the server keeps them in memory


def _post(url: str, body: bytes) -> Any:
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, body) as answer:
        return json.load(answer)


def _wait_for(port: int) -> None:
    for _ in range(100):
        with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
            return
        time.sleep(0.1)
    sys.exit("fake-gcs-server did not start")


def cloud_storage(bench: Bench, workload: Workload) -> None:
    files = workload.files()[:VERSIONS]
    with socket.create_server(("127.0.0.1", 0)) as unused:
        port = unused.getsockname()[1]
    host = f"127.0.0.1:{port}"
    flags = f"-scheme http -host 127.0.0.1 -port {port} -backend memory -public-host {host} -external-url http://{host}"
    with subprocess.Popen(["fake-gcs-server", *flags.split()], env=bench.env, stderr=subprocess.DEVNULL) as server:
        try:
            _wait_for(port)
            _post(f"http://{host}/storage/v1/b", b'{"name": "states", "versioning": {"enabled": true}}')
            upload = f"http://{host}/upload/storage/v1/b/states/o?uploadType=media&name=default.tfstate"
            generations = [_post(upload, path.read_bytes())["generation"] for path in files]
            urls = [f"http://{host}/storage/v1/b/states/o/default.tfstate?alt=media&generation={n}" for n in generations]
            parallel = ["--parallel", "--parallel-immediate", "--parallel-max", s3.CONCURRENCY]
            curl = bench.time(["curl", "--disable", "--no-progress-meter", "--fail", *parallel, *urls])
            options = ("--endpoint", f"http://{host}/storage/v1/", "--concurrency", s3.CONCURRENCY)
            ingest = bench.first_ingest("gs://states", len(files), *options)
        finally:
            server.terminate()
    report.table(f"From fake-gcs-server: {len(files):,} versions")
    report.ratio("First ingest", ingest, "curl", curl)
    report.ratio("Processor time", ingest.on_cpu(), "curl", curl.on_cpu())


def git(bench: Bench, workload: Workload) -> None:
    files, repository = workload.files()[:VERSIONS], bench.empty_folder("repository")
    identity = ["-c", "user.name=bench", "-c", "user.email=bench@example.com"]
    bench.output(["git", "init", "--quiet"], cwd=repository)
    for path in files:
        (repository / s3.KEY).write_bytes(path.read_bytes())
        bench.output(["git", "add", s3.KEY], cwd=repository)
        bench.output(["git", *identity, "commit", "--quiet", "--message", path.name], cwd=repository)
    bench.output(["git", "gc", "--quiet"], cwd=repository)
    read_all: Command = ["git", "cat-file", "--batch-all-objects", "--batch"]
    baseline = replace(bench, runs=3).time(read_all, cwd=repository)
    report.table(f"From git: {len(files):,} commits")
    ingest = bench.first_ingest(f"git:{repository / s3.KEY}", len(files))
    report.ratio("First ingest", ingest, "git cat-file", baseline)


def run(bench: Bench, workload: Workload) -> None:
    cloud_storage(bench, workload)
    git(bench, workload)
