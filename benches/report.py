"""Markdown tables, printed row by row so that a run that stops keeps what it measured."""

from measure import Timing

MB = 1_000_000
AGAINST = "other binary"


def duration(seconds: float) -> str:
    return f"{seconds:.2f} s" if seconds >= 1 else f"{seconds * 1000:.1f} ms"


def megabytes(size: int) -> str:
    return f"{size / MB:,.{2 if size < 10 * MB else 0}f} MB"


def table(title: str) -> None:
    print(f"\n### {title}\n\n| Measure | tfhist | Baseline | Ratio | Target | Result |\n|---|--:|--:|--:|---|---|")


def row(name: str, value: str, baseline: str = "", ratio: str = "", target: str = "", met: bool = False) -> None:
    result = ("met" if met else "**missed**") if target else ""
    print(f"| {name} | {value} | {baseline} | {ratio} | {target} | {result} |", flush=True)


def _time(timing: Timing) -> str:
    return duration(timing.seconds) + ("†" if timing.runs < 3 else "")


def time(name: str, ours: Timing, limit: float | None = None, against: Timing | None = None) -> None:
    baseline = f"{AGAINST} {_time(against)}" if against else ""
    times = f"{ours.seconds / against.seconds:.2f}x" if against else ""
    cells = name, _time(ours), baseline, times
    if limit is None:
        row(*cells)
    else:
        row(*cells, f"at most {limit:g} s", ours.seconds <= limit)


def ratio(name: str, ours: Timing, baseline_name: str, baseline: Timing, limit: float | None = None) -> None:
    times = ours.seconds / baseline.seconds
    cells = name, _time(ours), f"{baseline_name} {_time(baseline)}", f"{times:.2f}x"
    if limit is None:
        row(*cells)
    else:
        row(*cells, f"at most {limit:g}x", times <= limit)


def times_less(name: str, ours: Timing, theirs: Timing, least: float) -> None:
    times = theirs.seconds / ours.seconds
    row(name, _time(ours), f"{AGAINST} {_time(theirs)}", f"{times:.1f}x less", f"{least:g}x less", times >= least)


def speedup(name: str, ours: Timing, hashing: Timing, least: float) -> None:
    times = hashing.seconds / ours.seconds
    row(name, _time(ours), f"openssl {_time(hashing)}", f"{times:.1f}x faster", f"{least:g}x faster", times >= least)


def size(name: str, ours: int, limit: int | None = None, against: int | None = None) -> None:
    cells = _sizes(name, ours, against)
    if limit is None:
        row(*cells)
    else:
        row(*cells, f"at most {megabytes(limit)}", ours <= limit)


def size_ratio(name: str, ours: int, against: int, limit: float) -> None:
    row(*_sizes(name, ours, against), f"at most {limit:g}x", ours / against <= limit)


def _sizes(name: str, ours: int, against: int | None) -> tuple[str, str, str, str]:
    if against is None:
        return name, megabytes(ours), "", ""
    return name, megabytes(ours), f"{AGAINST} {megabytes(against)}", f"{ours / against:.2f}x"
