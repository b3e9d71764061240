"""What is measured, and against which target."""

import os
from dataclasses import replace
from functools import partial

import busy_resource
import proxy
import report
import s3
import workloads
from measure import Bench, Timing, in_turns
from report import MB
from states import Shape
from workloads import Workload

MEMORY = 150 * MB
DELAY = 0.030
TENFOLD = 13
SAME = 1.25  # "the same cost", with room for noise
INTERACTIVE = 1.0  # seconds


def standard_shape(bench: Bench) -> Shape:
    return Shape(versions=30, resources=40) if bench.quick else Shape()


def _table(title: str, workload: Workload) -> None:
    report.table(f"{title}: {workload.versions:,} versions, {report.megabytes(sum(workload.sizes()))}")


def expect_needle(bench: Bench, workload: Workload, *options: str) -> None:
    if not bench.ask("search", workload.needle, *options)["matches"]:
        raise SystemExit(f"search did not find {workload.needle}")


def query_commands(workload: Workload) -> list[tuple[str, ...]]:
    return [
        ("trace", workload.address, workload.attribute),
        ("blame", workload.address),
        ("diff",),
        ("show", workload.address),
        ("search", workload.needle),
        ("diagnose",),
    ]


def _queries(bench: Bench, workload: Workload, *options: str) -> dict[str, Timing]:
    expect_needle(bench, workload, *options)
    return {command[0]: bench.tfhist(*command, *options) for command in query_commands(workload)}


def _peak(*timings: Timing) -> int:
    return max(timing.peak_bytes for timing in timings)


def _memory_limit(workload: Workload) -> int:
    return MEMORY + 4 * max(path.stat().st_size for path in workload.files() if path.name != "versions.json")


def standard(bench: Bench, workload: Workload) -> None:
    _table("From a folder", workload)
    hashing = bench.hash(workload)
    ingest = bench.first_ingest(workload.folder, workload.versions)
    plain_bytes = bench.db_bytes()
    report.ratio("First ingest", ingest, "openssl", hashing, 1.5)
    report.ratio("Ingest with nothing new", bench.tfhist("ingest", workload.folder), "first", ingest, 0.15)
    queries = _queries(bench, workload)
    for name, timing in queries.items():
        report.speedup(f"`{name}`", timing, hashing, {"search": 20, "diagnose": 5}.get(name, 40))
    report.size("Peak memory, ingest", ingest.peak_bytes, MEMORY)
    report.size("Peak memory, queries", _peak(*queries.values()), MEMORY)
    report.size("Database", plain_bytes, 4 * MB)

    sealed = bench.with_env(TFHIST_SEAL_KEY="5e" * 32).first_ingest(workload.folder, workload.versions)
    growth = bench.db_bytes() / plain_bytes
    sizes = report.megabytes(bench.db_bytes()), f"unsealed {report.megabytes(plain_bytes)}"
    report.row("Database, sealed", *sizes, f"{growth:.2f}x", "at most 2x", growth <= 2)
    report.ratio("First ingest, sealed", sealed, "openssl", hashing)
    report.size("Peak memory, sealed ingest", sealed.peak_bytes, MEMORY)


def from_s3(bench: Bench, workload: Workload) -> None:
    with s3.minio(bench) as port, proxy.delaying(port, DELAY) as delayed:
        endpoint = f"http://127.0.0.1:{port}"
        bucket = s3.upload(bench, endpoint, workload)
        url, options = f"s3://{bucket.name}/{s3.KEY}", ("--concurrency", s3.CONCURRENCY)
        near, far = bench.with_env(AWS_ENDPOINT_URL=endpoint), bench.with_env(AWS_ENDPOINT_URL=delayed.url)
        _table(f"From MinIO, {s3.CONCURRENCY} at a time", workload)

        download = partial(s3.curl_download, near.once(), endpoint, bucket)
        hash_files = partial(bench.once().hash_as_cached, workload)
        in_turns(1, download, hash_files)  # warms the server and the page cache
        first_ingest = partial(near.once().first_ingest, url, workload.versions, *options)
        curl, hashing, ingest = in_turns(bench.runs, download, hash_files, first_ingest)
        report.ratio("First ingest", ingest, "curl", curl, 2)
        floor = replace(curl, seconds=curl.cpu_seconds + hashing.cpu_seconds)
        report.ratio("Processor time", ingest.on_cpu(), "curl and openssl", floor, 1.4)
        if bench.against:
            other = near.other().first_ingest(url, workload.versions, *options)
            report.time("Processor time", ingest.on_cpu(), against=other.on_cpu())
        report.ratio("First ingest", ingest, "rclone", s3.rclone_copy(near, endpoint, bucket), 1)
        report.ratio("Ingest with nothing new", near.tfhist("ingest", url), "first", ingest, 0.15)

        far_curl = s3.curl_download(far, delayed.url, bucket)
        far_ingest = far.first_ingest(url, workload.versions, *options)
        report.ratio(f"First ingest, {DELAY * 1000:g} ms added to each request", far_ingest, "curl", far_curl, 1.2)
        delayed.requests.clear()
        far.ask("ingest", url)
        gets = f"{delayed.downloads()} of {len(delayed.requests)} requests"
        report.row("Object GETs with nothing new", gets, target="none", met=delayed.downloads() == 0)
        report.size("Peak memory", _peak(ingest, far_ingest), MEMORY)


def shapes(bench: Bench) -> None:
    usual, size = standard_shape(bench), bench.size
    for title, shape in {
        "100 MB states": Shape(versions=size(10, 3), resources=size(39_000, 400)),
        "50,000 instances in one block": Shape(versions=size(10, 3), resources=size(50_000, 500), one_block=True),
        "OpenTofu's compact layout": replace(usual, compact=True),
        "A single 15 MB value": replace(usual, versions=size(21, 6), value_bytes=size(15 * MB, 150_000)),
        "Every resource changes in the last version": Shape(versions=20, resources=size(4500, 45), sweep=True),
        "100 lock versions for each state version": replace(usual, versions=size(200, 5), locks=100),
    }.items():
        _one_state(bench, title, workloads.generated(bench.data, shape))
    _many_states(bench, Shape(versions=20, resources=20, states=size(1400, 8)))


def _one_state(bench: Bench, title: str, workload: Workload) -> None:
    _table(title, workload)
    hashing = bench.hash(workload)
    ingest = bench.first_ingest(workload.folder, workload.versions)
    report.ratio("First ingest", ingest, "openssl", hashing)
    report.ratio("Ingest with nothing new", bench.tfhist("ingest", workload.folder), "first", ingest)
    queries = _queries(bench, workload)
    for name, timing in queries.items():
        report.time(f"`{name}`", timing)
    report.size("Peak memory, ingest", ingest.peak_bytes, _memory_limit(workload))
    report.size("Peak memory, queries", _peak(*queries.values()), _memory_limit(workload))
    report.size("Database", bench.db_bytes())


def _many_states(bench: Bench, shape: Shape) -> None:
    one, workload = workloads.generated(bench.data, replace(shape, states=1)), workloads.generated(bench.data, shape)
    only_first = ("--state", workloads.state_name(0))
    bench.first_ingest(one.folder, one.versions)
    alone = _queries(bench, one, *only_first)

    _table(f"{shape.states:,} states", workload)
    hashing = bench.hash(workload)
    ingest = bench.first_ingest(workload.folder, workload.versions)
    report.ratio("First ingest", ingest, "openssl", hashing)
    report.ratio("Ingest with nothing new", bench.tfhist("ingest", workload.folder), "first", ingest)
    over_all = {
        "search": bench.tfhist("search", workload.needle),
        "log --since": bench.tfhist("log", "--since", workloads.timestamp(shape.versions)),
        "diagnose": bench.tfhist("diagnose"),
    }
    for name, timing in over_all.items():
        report.time(f"`{name}` over all", timing, INTERACTIVE)
    for name, timing in _queries(bench, workload, *only_first).items():
        report.ratio(f"`{name}` of one state", timing, "alone", alone[name], SAME)
    report.size("Peak memory, ingest", ingest.peak_bytes, _memory_limit(workload))
    report.size("Peak memory, queries", _peak(*over_all.values()), _memory_limit(workload))
    report.size("Database", bench.db_bytes())


def _with_trail(bench: Bench, records: int) -> dict[str, Timing]:
    shape = standard_shape(bench)
    workload, trail = workloads.generated(bench.data, shape), workloads.trail(bench.data, shape, records)
    replace(bench, runs=1).first_ingest(workload.folder, workload.versions)
    added = bench.tfhist("evidence", "add", trail, before=bench.checkpoint())
    return {"evidence add": added, **_queries(bench, workload)}


def _long_trail(bench: Bench, records: int) -> None:
    timings = _with_trail(bench, records)
    report.table(f"{records:,} CloudTrail records on the standard workload")
    for name, timing in timings.items():
        report.time(f"`{name}`", timing)
    limit = _memory_limit(workloads.generated(bench.data, standard_shape(bench)))
    report.size("Peak memory", _peak(*timings.values()), limit)
    report.size("Database", bench.db_bytes())


def trails(bench: Bench) -> None:
    _long_trail(bench, bench.size(1_000_000, 5000))
    _calls_on_one_resource(bench, bench.size(5000, 50))


def scaling(bench: Bench) -> None:
    size = bench.size
    for what, shape in {
        "versions": Shape(versions=size(1000, 10), resources=45, grows=False),
        "resources": Shape(versions=size(100, 5), resources=size(450, 20), grows=False),
        "states": Shape(versions=20, resources=20, states=size(50, 2)),
    }.items():
        count = getattr(shape, what)
        small, large = (_ingest_and_query(bench, replace(shape, **{what: n})) for n in (count, 10 * count))
        _tenfold(what, count, small, large)
    records = size(20_000, 500)
    _tenfold("CloudTrail records", records, _with_trail(bench, records), _with_trail(bench, 10 * records))
    _one_new_version(bench, size(100, 10), size(10_000, 100))


def _ingest_and_query(bench: Bench, shape: Shape) -> dict[str, Timing]:
    workload = workloads.generated(bench.data, shape)
    timings = {"ingest": bench.first_ingest(workload.folder, workload.versions)}
    if shape.states == 1:
        return timings | _queries(bench, workload)
    return timings | {command[0]: bench.tfhist(*command) for command in [("search", workload.needle), ("diagnose",)]}


def _calls_on_one_resource(bench: Bench, count: int) -> None:
    def timings(calls: int) -> dict[str, Timing]:
        measured = {}
        for kind in busy_resource.KINDS:
            folder = bench.empty_folder("busy")
            busy_resource.write(folder, kind, calls // 50 if kind == busy_resource.RULE_RESOURCES else calls)
            replace(bench, runs=1).first_ingest(folder / "states", 1)
            added = bench.tfhist("evidence", "add", folder / "trail.json", before=bench.checkpoint())
            measured[f"evidence add, {kind}"] = added
            measured[f"diagnose, {kind}"] = bench.tfhist("diagnose", "--limit", "10")
        return measured

    _tenfold("calls on one resource", count, timings(count), timings(10 * count))


def _tenfold(what: str, count: int, small: dict[str, Timing], large: dict[str, Timing]) -> None:
    report.table(f"Ten times the {what}: {10 * count:,} against {count:,}")
    for name, timing in large.items():
        report.ratio(f"`{name}`", timing, "a tenth", small[name], TENFOLD)


def _one_new_version(bench: Bench, few: int, many: int) -> None:
    workload = workloads.generated(bench.data, Shape(versions=many + 1, resources=45, grows=False))
    files, costs = workload.files(), []
    report.table("Ingest of one new version, from a folder")
    for count in (few, many):
        folder = bench.empty_folder("growing")
        for path in files[:count]:
            os.link(path, folder / path.name)
        replace(bench, runs=1).first_ingest(folder, count)
        # A difference of two times is noisier than either.
        careful, restore = replace(bench, runs=3 * bench.runs), bench.checkpoint()
        listing = careful.tfhist("ingest", folder, before=restore)
        os.link(files[count], folder / files[count].name)
        ingest = careful.tfhist("ingest", folder, before=restore)
        bench.expect_versions(count + 1)
        report.ratio(f"After {count:,} versions", ingest, "nothing new", listing)
        costs.append(replace(ingest, seconds=ingest.seconds - listing.seconds))
    name = f"After {many:,}, less the time with nothing new"
    if min(cost.seconds for cost in costs) > 0:
        report.ratio(name, costs[1], f"after {few:,}", costs[0], SAME)
    else:
        report.row(name, "lost in the noise")
