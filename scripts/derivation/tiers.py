"""Counts what each tier of the table covers, and compares derived rows with written ones."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import call_table
from call_table import Table, alternatives

from .rows import Row

# A type and a call.
Pair = tuple[str, str]
ATTRIBUTE_KEYS = ("set", "keyed", "blocks", "hidden", "overwrites", "add", "remove", "edit")


@dataclass(frozen=True)
class Tier:
    rows: dict[Pair, list[Table]]  # each with its identity
    aliases: dict[str, str]  # each with the type whose rows describe it

    @property
    def types(self) -> set[str]:
        return {kind for kind, _ in self.rows}

    def has(self, kind: str, call: str) -> bool:
        return (self.aliases.get(kind, kind), call) in self.rows


def read(folder: Path) -> Tier:
    """An alias is no type of its own."""
    tier = Tier({}, {})
    for path in sorted(folder.glob("*.toml")):
        service = call_table.read(path)
        for kind, entry in service.types.items():
            tier.aliases.update(dict.fromkeys(entry.get("aliases", []), kind))
        for row in service.rows:
            for kind in set(row["types"]) - {"*"}:
                for name in row["names"]:
                    tier.rows.setdefault((kind, name), []).append({**row, "identity": service.identity(row, kind)})
    return tier


def claims(row: Table) -> set[str]:
    """What a row says that its call changes, in the words of the proofs."""
    found = {attribute for key in ATTRIBUTE_KEYS for attribute in row.get(key, {})}
    found |= {row.get("map", "tags")} if row.keys() & {"tag", "untag", "retag"} else set()
    return found | ({row["effect"]} if "effect" in row else set())


def read_proofs(folder: Path) -> set[tuple[str, ...]]:
    lines = [line for path in folder.glob("*.txt") for line in path.read_text().splitlines()]
    return {tuple(line.split()) for line in lines if not line.startswith("#")}


def coverage(calls: Path) -> Iterator[str]:
    """The lines of a Markdown table. A row is counted once for each of its types and calls."""
    written, derived, proofs = read(calls / "table"), read(calls / "derived"), read_proofs(calls / "proven")
    yield "| Tier | Types | Rows | Rows with a proof | Claims | Claims proven |"
    yield "|---|--:|--:|--:|--:|--:|"
    for label, rows in (("Written", written.rows), ("Derived", derived.rows), ("Both", written.rows | derived.rows)):
        claimed = {(*pair, claim) for pair, group in rows.items() for row in group for claim in claims(row)}
        proven = claimed & proofs
        counted = [{kind for kind, _ in rows}, rows, {claim[:2] for claim in proven}, claimed, proven]
        yield f"| {label} | " + " | ".join(f"{len(things):,}" for things in counted) + " |"


def agreement(derived: list[Row], written: Tier) -> Iterator[str]:
    """Each difference between rows for the same type and call, and then the counts."""
    counts: Counter[str] = Counter()
    for row in derived:
        twins = written.rows.get((row.resource.name, row.event))
        for subject, verdict in verdicts(row, twins) if twins else ():
            counts[f"{subject.partition(' ')[0]}: {verdict}"] += 1
            if verdict != "agrees":
                yield f"{row.resource.name} {row.event} {subject}: {verdict}"
    yield from (f"{count:5} {label}" for label, count in sorted(counts.items()))


def verdicts(row: Row, twins: list[Table]) -> Iterator[tuple[str, str]]:
    def paths(parameter: str) -> set[str]:
        return {path.lower() for path in alternatives(parameter)[0]}

    def names_alike(twin: Table) -> bool:
        ours, theirs = [[paths(parameter) for parameter in keys["identity"].values()] for keys in (row.keys, twin)]
        return len(ours) == len(theirs) and all(any(own & other for other in theirs) for own in ours)

    yield f"identity {row.keys['identity']}", "agrees" if any(names_alike(twin) for twin in twins) else "differs"
    if effect := row.keys.get("effect"):
        yield effect, "agrees" if any(twin.get("effect") == effect for twin in twins) else "differs"
    for key in ("tag", "untag"):
        if key in row.keys:
            yield (
                "tags",
                "agrees" if any(paths(twin.get(key, "")) & paths(row.keys[key]) for twin in twins) else "differs",
            )
    roots = {claim.partition("[")[0] for twin in twins for claim in claims(twin)}
    for key in ("set", "blocks"):
        for attribute, parameter in row.keys.get(key, {}).items():
            same = [twin for twin in twins if attribute in twin.get(key, {})]
            if not same:
                verdict = "is written in another form" if attribute.partition("[")[0] in roots else "is not written"
            elif any(attribute in twin.get("translate", {}) for twin in same):
                verdict = "differs"
            else:
                verdict = (
                    "agrees" if any(paths(twin[key][attribute]) & paths(parameter) for twin in same) else "differs"
                )
            yield f"{key} {attribute} = {parameter}", verdict
