#!/usr/bin/env python3
"""Builds this machine's release archive, tfhist-TARGET-vVERSION.tar.gz, and its checksum: package.py FOLDER."""

import hashlib
import json
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path
from typing import Any

Json = dict[str, Any]
ROOT = Path(__file__).resolve().parent.parent
COMPLETIONS = {"bash": "tfhist.bash", "zsh": "_tfhist", "fish": "tfhist.fish"}
NOTICES = ("LICENSE", "LICENCE", "COPYING", "NOTICE", "UNLICENSE")


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.PIPE, text=True).stdout


def linked_packages(metadata: Json) -> list[Json]:
    """Those that the binary needs, without the ones that only tests do."""
    nodes = {node["id"]: node for node in metadata["resolve"]["nodes"]}
    linked: set[str] = set()
    waiting = [metadata["resolve"]["root"]]
    while waiting:
        for dependency in nodes[waiting.pop()]["deps"]:
            is_linked = any(kind["kind"] is None for kind in dependency["dep_kinds"])
            if is_linked and dependency["pkg"] not in linked:
                linked.add(dependency["pkg"])
                waiting.append(dependency["pkg"])
    return [package for package in metadata["packages"] if package["id"] in linked]


def third_party_licences(packages: list[Json]) -> str:
    """Each text once, below the packages that have it."""
    users: dict[str, list[str]] = {}
    for package in packages:
        files = sorted(Path(package["manifest_path"]).parent.iterdir())
        texts = [file.read_text(errors="replace") for file in files if is_notice(file)]
        for text in texts or ["These packages name their licence, and have no file with its text."]:
            users.setdefault(text, []).append(f"{package['name']} {package['version']} ({package['license']})")
    return "\n".join("\n".join(["=" * 80, *names, "", text]) for text, names in users.items())


def is_notice(file: Path) -> bool:
    return file.is_file() and file.name.upper().startswith(NOTICES)


def fill(folder: Path, binary: Path, metadata: Json) -> None:
    (folder / "completions").mkdir(parents=True)
    for file in [binary, ROOT / "README.md", ROOT / "CHANGELOG.md", *ROOT.glob("LICENSE-*")]:
        shutil.copy(file, folder)
    shutil.copytree(ROOT / "docs", folder / "docs")
    (folder / "LICENSES-THIRD-PARTY").write_text(third_party_licences(linked_packages(metadata)))
    for shell, name in COMPLETIONS.items():
        (folder / "completions" / name).write_text(output_of(binary, "completions", shell))
    output_of(binary, "man", folder / "man")


def without_owner(entry: tarfile.TarInfo) -> tarfile.TarInfo:
    entry.uid = entry.gid = 0
    entry.uname = entry.gname = ""
    return entry


def main(destination: Path) -> None:
    target = output_of("rustc", "--print", "host-tuple").strip()
    output_of("cargo", "build", "--release", "--locked")
    metadata = json.loads(output_of("cargo", "metadata", "--locked", "--format-version=1", "--filter-platform", target))
    version = next(package["version"] for package in metadata["packages"] if package["name"] == "tfhist")
    name = f"tfhist-{target}-v{version}"
    archive = destination / f"{name}.tar.gz"
    destination.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch, tarfile.open(archive, "w:gz") as packed:
        fill(Path(scratch, name), Path(metadata["target_directory"], "release", "tfhist"), metadata)
        packed.add(Path(scratch, name), name, filter=without_owner)
    digest = hashlib.sha256(archive.read_bytes()).hexdigest()
    Path(f"{archive}.sha256").write_text(f"{digest}  {archive.name}\n")
    print(archive)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]).resolve())
