#!/usr/bin/env python3
"""Proves rows of the table of calls with the real AWS provider. fixtures/proofs/README.md has the method.

Prints each disagreement, and exits with 1 if there is any.
"""

import argparse
import subprocess
import sys
from pathlib import Path

import proof_judging
import proof_recording

ROOT = Path(__file__).resolve().parent.parent
ESTATES = ROOT / "fixtures/proofs"
CALLS = ROOT / "src/calls"


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tfhist", type=Path, help="the binary whose table is judged")
    parser.add_argument("estates", nargs="*", metavar="ESTATE", help="names in fixtures/proofs (default: all)")
    parser.add_argument("--lab", type=Path, metavar="DIR", help="record the estates again with this lab first")
    parser.add_argument("--check", action="store_true", help="write nothing, and fail if src/calls/proven is outdated")
    parser.add_argument("--todo", action="store_true", help="also print each change that no row explains")
    return parser.parse_intermixed_args()


def record(lab: Path, estate: Path, recording: Path) -> None:
    """The lab runs a process of its own, because it moves into a network that has only loopback."""
    subprocess.run([sys.executable, Path(__file__).with_name("proof_lab.py"), lab, estate, recording], check=True)


def prove(arguments: argparse.Namespace, name: str, rows: proof_judging.Rows) -> bool:
    estate, recording = ESTATES / f"{name}.estate", ESTATES / f"{name}.json.xz"
    if not estate.exists():
        raise SystemExit(f"{estate}: there is no such estate")
    if arguments.lab:
        record(arguments.lab, estate, recording)
    if not recording.exists():
        raise SystemExit(f"{recording}: there is no such recording; make it with --lab")
    verdict = proof_judging.judge(arguments.tfhist.resolve(), proof_recording.load(recording), rows)
    faults = [f"DISAGREES {text}" for text in verdict.disagreements]

    proven = CALLS / "proven" / f"{name}.txt"
    lines = [f"{line}\n" for line in sorted(verdict.proven)]
    if arguments.check:
        kept = proven.read_text().splitlines(keepends=True) if proven.exists() else []
        faults += [f"no longer proven: {line.strip()}" for line in kept if line not in lines]
        faults += [f"missing from {proven.name}: {line.strip()}" for line in lines if line not in kept]
    else:
        proven.parent.mkdir(exist_ok=True)
        # Writing the same text again would make cargo build again.
        if not proven.exists() or proven.read_text() != "".join(lines):
            proven.write_text("".join(lines))

    for text in faults + (verdict.unexplained if arguments.todo else []):
        print(f"{name}: {text}")
    print(f"{name}: {len(lines)} proven, {len(verdict.unexplained)} unexplained, {len(faults)} faults", flush=True)
    return not faults


def main() -> int:
    arguments = parse_arguments()
    names = arguments.estates or sorted(path.stem for path in ESTATES.glob("*.estate"))
    rows = proof_judging.Rows(sorted(CALLS.rglob("*.toml")))
    results = [prove(arguments, name, rows) for name in names]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
