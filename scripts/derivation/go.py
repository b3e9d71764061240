"""Reads Go source as text. It relies on gofmt's layout, and is no parser."""

import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path

COMMENT_OR_TEXT = re.compile(r"""//[^\n]*|/\*.*?\*/|"(?:\\.|[^"\\])*"|`[^`]*`|'(?:\\.|[^'\\])+'""", re.DOTALL)
SDK_IMPORT = re.compile(r'^\t(\w+ )?"github.com/aws/aws-sdk-go-v2/service/(\w+)"$', re.MULTILINE)
PUNCTUATION = re.compile(r"[(){}\[\],;\n]")
# An attribute's name, as `"role_arn"` or as a constant: `names.AttrRoleARN` or `attrRoleARN`.
ATTRIBUTE = r'(?:"[a-z0-9_]+"|names\.Attr\w+|attr[A-Z]\w*)'


def plain(name: str) -> str:
    """`RoleArn`, `"role_arn"` and `names.AttrRoleARN` are one word."""
    return re.sub(r"[^a-z0-9]", "", re.sub(r"^(names\.Attr|attr(?=[A-Z]))", "", name).lower())


def without_prose(source: str) -> str:
    """Drops comments, and empties each string that is more than a word, so that every bracket left is code."""

    def replacement(found: re.Match[str]) -> str:
        if found[0].startswith("/"):
            return ""
        return found[0] if re.fullmatch(r'"[\w.$-]*"', found[0]) else '"?"'

    return COMMENT_OR_TEXT.sub(replacement, source)


def end_of(text: str, start: int, stops: str) -> int:
    """The first of `stops` that is in no bracket, or the bracket that closes around `start`."""
    depth = 0
    for mark in PUNCTUATION.finditer(text, start):
        if mark[0] in "({[":
            depth += 1
        elif depth == 0 and mark[0] in f")}}]{stops}":
            return mark.start()
        elif mark[0] in ")}]":
            depth -= 1
    return len(text)


def items(text: str, start: int) -> list[str]:
    """The arguments or fields that follow an opening bracket, which ends at `start`."""
    found = []
    while True:
        end = end_of(text, start, ",")
        if item := text[start:end].strip():
            found.append(item)
        if text[end : end + 1] != ",":
            return found
        start = end + 1


@dataclass(frozen=True)
class Function:
    name: str  # `Type.Method` for a method
    parameters: dict[str, str]  # each with its type
    body: str
    services: dict[str, str]  # the SDK's packages, by the names that the file gives them


@dataclass(frozen=True)
class Package:
    """One folder of terraform-provider-aws-index, which has a file for each declaration."""

    folder: Path

    def function(self, name: str) -> Function | None:
        return read_function(self.folder, name)

    def model(self, name: str) -> dict[str, str]:
        """The attribute behind each field of a struct of the plugin framework."""
        return read_model(self.folder, name)

    def spellings(self) -> frozenset[tuple[str, str]]:
        """Every such field and attribute in the package, as plain words."""
        return read_spellings(self.folder)


@cache
def read_function(folder: Path, name: str) -> Function | None:
    path = folder / f"{'method' if '.' in name else 'func'}.{name}.goindex"
    if not path.exists():
        return None
    header, _, source = path.read_text().partition("\nfunc ")
    source = without_prose(source)
    opening = re.search(rf"\b{name.rpartition('.')[2]}(\[.*?\])?\(", source)
    if opening is None:
        return None
    declared = [item.partition(" ") for item in items(source, opening.end())]
    parameters = {parameter: kind for parameter, _, kind in declared}
    services = {alias.strip() or service: service for alias, service in SDK_IMPORT.findall(header)}
    return Function(name, parameters, source.partition("{\n")[2], services)


@cache
def read_model(folder: Path, name: str) -> dict[str, str]:
    path = folder / f"type.{name}.goindex"
    if not path.exists():
        return {}
    source = path.read_text().partition("\ntype ")[2]
    fields = dict(re.findall(r'^\t(\w+) .*tfsdk:"(\w+)"', source, re.MULTILINE))
    for embedded in re.findall(r"^\t(\w+)$", source, re.MULTILINE):
        fields |= read_model(folder, embedded)
    return fields


@cache
def read_spellings(folder: Path) -> frozenset[tuple[str, str]]:
    models = [read_model(folder, path.name.split(".")[1]) for path in folder.glob("type.*.goindex")]
    return frozenset((plain(field), plain(attribute)) for model in models for field, attribute in model.items())
