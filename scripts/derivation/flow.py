"""Follows values through the provider's functions, from a resource's attributes into the fields of its requests.

A variable stands for the expression that was last assigned to it, and a helper's parameter for the caller's argument.
Branches are not told apart: a field that is assigned in several has all of their origins.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property

from .go import ATTRIBUTE, Function, Package, end_of, items, plain

DEEPEST_HELPER = 3
ASSIGNMENT = re.compile(r"(?<![\w.])(\w[\w.]*(?:, \w[\w.]*)*) (:?=) |\bvar (\w+(?:, \w+)*) \*?([\w.]+)")
LITERAL = re.compile(r"(?:\[\])?&?(\w+\.\w+)\{")
CALL = re.compile(r"(?<![\w.])(\w+\.)?(\w+)\(")
READING = re.compile(rf"\bd\.(?:Get|GetOk|GetOkExists|GetChange)\(({ATTRIBUTE})\)|\bd\.Id\(\)")
CONSTANT = re.compile(r'"([^"]*)"|(true|false|\d+)|\w*types\.(\w+)')
# What gives a value another Go type, and leaves it as it is.
CONVERSION = re.compile(
    r"\.\([^()]*\)|\.(?:Value(?:String|Bool|Int\d+|Float\d+|Enum)(?:Pointer)?|List)\(\)|\bctx, |\[\]string"
    r"|\b(?:aws\.(?:String|Bool|Int\d+|Float\d+|StringSlice)|string|int\d*|float\d+|\w*types\.\w+"
    r"|structure\.NormalizeJsonString|\w*flex\.(?:Expand(?:Framework)?String\w*(?:\[[\w.]+\])?|\w+FromFramework\w*))(?=\()"
)


@dataclass(frozen=True)
class Origin:
    """Where the value of a request's field comes from."""

    attributes: frozenset[str] = frozenset()  # as plain words
    is_copy: bool = False
    constant: str | None = None
    variable: str = ""  # as a plain word, where the value is a part of the id

    def copied(self) -> str | None:
        return min(self.attributes) if self.is_copy and len(self.attributes) == 1 else None

    def merge(self, other: "Origin") -> "Origin":
        """A constant beside an attribute is the value that unsets it."""
        if self == other or (other.constant is not None and self.attributes):
            return self
        if self.constant is not None and other.attributes:
            return other
        return Origin(self.attributes | other.attributes, self.is_copy and other.is_copy)


@dataclass
class Structure:
    kind: str
    fields: dict[str, Origin] = field(default_factory=dict)  # by dotted path
    # The attributes of a model that the framework copies into the fields of the same names.
    expanded: dict[str, str] = field(default_factory=dict)

    def assign(self, path: str, origin: Origin) -> None:
        self.fields[path] = self.fields[path].merge(origin) if path in self.fields else origin


@dataclass(frozen=True)
class Request:
    service: str  # the SDK's package
    operation: str
    input: Structure
    depth: int  # how many helpers lead to it


@dataclass(frozen=True)
class Assignment:
    target: str
    expression: str
    position: int  # of the target
    is_declaration: bool
    is_one_of_several: bool


@dataclass(frozen=True)
class Argument:
    scope: "Scope"
    expression: str
    position: int


@dataclass(frozen=True)
class Scope:
    package: Package
    function: Function
    arguments: dict[str, Argument] = field(default_factory=dict)
    depth: int = 0
    # A variable that is assigned to itself again and again would otherwise take exponential time.
    known_origins: dict[tuple[str, int], Origin] = field(default_factory=dict)

    @cached_property
    def assignments(self) -> list[Assignment]:
        body = self.function.body
        found = []
        for match in ASSIGNMENT.finditer(body):
            if match[3]:
                found += [
                    Assignment(name, f"{match[4]}{{}}", match.start(), True, False) for name in match[3].split(", ")
                ]
                continue
            targets = match[1].split(", ")
            stops = "{" if body.startswith("range ", match.end()) else ";\n"
            end = body.index("{", match.end()) if stops == "{" else end_of(body, match.end(), stops)
            expressions = items(body[match.end() : end], 0)
            results = [target for target in targets if target not in ("_", "ok", "err")]
            for index, target in enumerate(targets):
                is_paired = len(expressions) == len(targets)
                expression = expressions[index] if is_paired else body[match.end() : end]
                is_one_of_several = not is_paired and len(results) > 1
                found.append(Assignment(target, expression, match.start(), match[2] == ":=", is_one_of_several))
        return found

    def history(self, name: str, position: int) -> list[Assignment]:
        """The assignments to a variable and its fields, from its declaration up to `position`."""
        found: list[Assignment] = []
        for assignment in self.assignments:
            if assignment.position < position and assignment.target.partition(".")[0] == name:
                found = [assignment] if assignment.is_declaration else [*found, assignment]
        return found

    def model_of(self, name: str, position: int) -> dict[str, str]:
        declared = [assignment.expression for assignment in self.history(name, position)[:1]]
        kind = declared[0] if declared else self.function.parameters.get(name, "")
        return self.package.model(kind.strip("*&{}")) if re.fullmatch(r"[*&]?\w+(\{\})?", kind) else {}

    def origin(self, expression: str, position: int) -> Origin:
        core = CONVERSION.sub("", expression).lstrip("({&*").rstrip("},\n\t")
        core = core[: end_of(core, 0, "")] if re.fullmatch(r"[\w.\"()]*", core) else core
        if constant := CONSTANT.fullmatch(core):
            return Origin(constant=constant[constant.lastindex or 0])
        if reading := READING.fullmatch(core):
            return Origin(frozenset([plain(reading[1] or "id")]), is_copy=True)
        if re.fullmatch(r"\w+(\.\w+)?", core):
            return self.origin_of_name(core, position)
        attributes = {plain(name or "id") for name in READING.findall(expression)}
        for name in set(re.findall(r"(?<![\w.\"])[a-z]\w*(?:\.[A-Z]\w*)?", expression)) - {"ctx", "conn", "d", "meta"}:
            attributes |= self.origin_of_name(name, position).attributes
        return Origin(frozenset(attributes))

    def origin_of_name(self, name: str, position: int) -> Origin:
        if (name, position) not in self.known_origins:
            self.known_origins[name, position] = self.trace(name, position)
        return self.known_origins[name, position]

    def trace(self, name: str, position: int) -> Origin:
        variable, _, member = name.partition(".")
        if member and (attribute := self.model_of(variable, position).get(member)):
            return Origin(frozenset([plain(attribute)]), is_copy=True)
        if member:
            return Origin(self.origin_of_name(variable, position).attributes)
        origin = None
        if argument := self.arguments.get(name):
            origin = argument.scope.origin(argument.expression, argument.position)
        for assignment in self.history(name, position):
            if assignment.target != name or assignment.expression.endswith("{}"):
                continue
            assigned = self.origin(assignment.expression, assignment.position)
            if assignment.is_one_of_several and "GetChange" not in assignment.expression:
                assigned = Origin(assigned.attributes)
            if assigned.attributes == {"id"} and not assigned.is_copy:
                assigned = replace(assigned, variable=plain(name))
            origin = assigned if origin is None or assignment.is_declaration else origin.merge(assigned)
        return origin or Origin()

    def structure(self, expression: str, position: int) -> Structure | None:
        """`None` unless the expression is a struct of the SDK."""
        if literal := LITERAL.match(expression):
            if expression.startswith("[]"):
                return None
            structure = Structure(literal[1])
            for item in items(expression, literal.end()):
                name, _, value = item.partition(":")
                self.fill(structure, name, value.strip(), position)
            return structure
        if re.fullmatch(r"&?\w+", expression):
            return self.structure_of_variable(expression.lstrip("&"), position)
        call = CALL.match(expression)
        if call and "d" in items(expression, call.end()) and (helper := self.helper(call, expression, position)):
            returned = list(re.finditer(r"\n\treturn ", helper.function.body))
            if returned:
                body, start = helper.function.body, returned[-1].end()
                return helper.structure(body[start : end_of(body, start, ",\n")], start)
        return None

    def structure_of_variable(self, name: str, position: int) -> Structure | None:
        history = self.history(name, position)
        structure = None
        if argument := self.arguments.get(name):
            structure = argument.scope.structure(argument.expression, argument.position)
        for assignment in history:
            if assignment.target == name:
                structure = self.structure(assignment.expression, assignment.position) or structure
            elif structure:
                self.fill(structure, assignment.target.partition(".")[2], assignment.expression, assignment.position)
        start = history[0].position if history else 0
        expansion = re.search(rf"lex\.Expand\(ctx, [&*]?(\w+), &?{name}\b", self.function.body[start:position])
        if structure and expansion:
            structure.expanded = self.model_of(expansion[1], position)
        return structure

    def fill(self, structure: Structure, path: str, expression: str, position: int) -> None:
        inner = self.structure(expression, position)
        if inner is None or not inner.fields:
            structure.assign(path, self.origin(expression, position))
            return
        for inner_path, origin in inner.fields.items():
            structure.assign(f"{path}.{inner_path}", origin)

    def helper(self, call: re.Match[str], text: str, position: int) -> "Scope | None":
        """The scope of the package's function, or the resource's method, that `call` begins in `text`."""
        owner = self.function.name.rpartition(".")[0]
        if self.depth == DEEPEST_HELPER or call[1] not in (None, "r."):
            return None
        function = self.package.function(f"{owner}.{call[2]}" if call[1] else call[2])
        if function is None:
            return None
        given = zip(function.parameters, items(text, call.end()), strict=False)
        arguments = {name: Argument(self, expression, position) for name, expression in given}
        return Scope(self.package, function, arguments, self.depth + 1)

    def working_helper(self, call: re.Match[str]) -> "Scope | None":
        helper = self.helper(call, self.function.body, call.start())
        kinds = " ".join(helper.function.parameters.values()) if helper else ""
        return helper if call[1] or "Client" in kinds or "ResourceData" in kinds else None

    def helpers(self) -> Iterator["Scope"]:
        """This scope, and those of the helpers that are handed the resource or the API's client."""
        yield self
        for call in CALL.finditer(self.function.body):
            if helper := self.working_helper(call):
                yield from helper.helpers()

    def requests(self) -> Iterator[Request]:
        """Waiting, looking up and tagging are left out, and so is another stage of the resource's life."""
        body = self.function.body
        for call in re.finditer(r"\.([A-Z]\w+)\(ctx, ", body):
            structure = self.structure(items(body, call.end())[0], call.start())
            alias, _, kind = structure.kind.partition(".") if structure else ("", "", "")
            if structure and kind == f"{call[1]}Input" and alias in self.function.services:
                yield Request(self.function.services[alias], call[1], structure, self.depth)
        for call in CALL.finditer(body):
            is_aside = re.match(
                r"(find|wait|status|list|expand|flatten|(update|create)Tags|resource\w+(Read|Update)$)", call[2]
            )
            if not is_aside and (helper := self.working_helper(call)):
                yield from helper.requests()
