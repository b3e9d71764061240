"""A MinIO server on the loopback interface, and the download baselines."""

import base64
import hashlib
import http.client
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from measure import Bench, Command, Timing
from workloads import Workload

CONCURRENCY = "16"
KEY = "terraform.tfstate"
VERSIONING = "<VersioningConfiguration><Status>Enabled</Status></VersioningConfiguration>"


@dataclass(frozen=True)
class Bucket:
    name: str
    version_ids: list[str]


@contextmanager
def minio(bench: Bench) -> Iterator[int]:
    """Yields the port."""
    with socket.create_server(("127.0.0.1", 0)) as unused:
        port = unused.getsockname()[1]
    env = bench.env | {
        "MINIO_ROOT_USER": bench.env["AWS_ACCESS_KEY_ID"],
        "MINIO_ROOT_PASSWORD": bench.env["AWS_SECRET_ACCESS_KEY"],
        "MINIO_SCANNER_SPEED": "slowest",  # its background scan would add noise
    }
    command: Command = ["minio", "server", "--address", f"127.0.0.1:{port}", bench.work / "minio" / "data"]
    log_path = bench.work / "minio.log"
    with log_path.open("wb") as log, subprocess.Popen(command, env=env, stdout=log, stderr=log) as server:
        try:
            deadline = time.monotonic() + 60
            while not _is_ready(port):
                if server.poll() is not None or time.monotonic() > deadline:
                    sys.exit(f"MinIO did not start: see {log_path}")
                time.sleep(0.1)
            yield port
        finally:
            server.terminate()


def _is_ready(port: int) -> bool:
    with suppress(OSError), closing(http.client.HTTPConnection("127.0.0.1", port, timeout=5)) as connection:
        connection.request("GET", "/minio/health/cluster")
        return connection.getresponse().status == 200
    return False


def _curl(bench: Bench, *arguments: str | Path) -> Command:
    """Signs its requests as tfhist must, so that the server does the same work for both."""
    user = f"{bench.env['AWS_ACCESS_KEY_ID']}:{bench.env['AWS_SECRET_ACCESS_KEY']}"
    signing = ["--aws-sigv4", f"aws:amz:{bench.env['AWS_REGION']}:s3", "--user", user]
    unsigned = ["--header", "x-amz-content-sha256: UNSIGNED-PAYLOAD"]
    return ["curl", "--disable", "--no-progress-meter", "--fail", "--fail-early", *signing, *unsigned, *arguments]


def _put(bench: Bench, path: Path, url: str) -> str:
    """With the SHA-256 that Terraform stores. Returns the version's id and a newline."""
    checksum = f"x-amz-checksum-sha256: {base64.b64encode(hashlib.sha256(path.read_bytes()).digest()).decode()}"
    flags = ["--globoff", "--header", checksum, "--write-out", "%header{x-amz-version-id}\n"]
    return bench.output(_curl(bench, *flags, "--upload-file", path, url))


def upload(bench: Bench, endpoint: str, workload: Workload) -> Bucket:
    """Stores the files as versions of one key, unless an earlier run did."""
    files = workload.files()
    identity = repr([(path, path.stat().st_size, path.stat().st_mtime_ns) for path in files])
    receipt = bench.work / "minio" / hashlib.sha256(identity.encode()).hexdigest()[:12]
    if not receipt.exists():
        print(f"uploading {len(files)} versions", file=sys.stderr)
        name = f"states-{time.time_ns()}"  # never the bucket of an interrupted upload
        bench.output(_curl(bench, "--request", "PUT", f"{endpoint}/{name}"))
        bench.output(_curl(bench, "--request", "PUT", "--data", VERSIONING, f"{endpoint}/{name}?versioning="))
        ids = "".join(_put(bench, path, f"{endpoint}/{name}/{KEY}") for path in files)
        if len(set(ids.split())) != len(files):
            sys.exit("the upload gave no version ids; curl 7.84 or newer is needed")
        receipt.write_text(f"{name}\n{ids}")
    name, *version_ids = receipt.read_text().split()
    return Bucket(name, version_ids)


def curl_download(bench: Bench, endpoint: str, bucket: Bucket) -> Timing:
    """The bare download: it is given the version ids, and keeps nothing."""
    urls = [f"{endpoint}/{bucket.name}/{KEY}?versionId={version}" for version in bucket.version_ids]
    return bench.time(_curl(bench, "--parallel", "--parallel-immediate", "--parallel-max", CONCURRENCY, *urls))


def rclone_copy(bench: Bench, endpoint: str, bucket: Bucket) -> Timing:
    copy = bench.empty_folder("rclone")
    remote = ["--s3-provider", "Minio", "--s3-env-auth", "--s3-endpoint", endpoint, f":s3:{bucket.name}"]
    command: Command = ["rclone", "copy", "--s3-versions", "--transfers", CONCURRENCY, *remote, copy]
    timing = bench.time(command, before=lambda: bench.empty_folder("rclone"))
    copied = len(list(copy.iterdir()))
    shutil.rmtree(copy)
    if copied != len(bucket.version_ids):
        sys.exit(f"rclone copied {copied} of {len(bucket.version_ids)} versions")
    return timing
