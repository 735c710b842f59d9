"""A small program in which an edited file gives the records that it gives in the whole target.

The classes that the file instantiates stay as they are, at their own lines. A class that it only
names as a type is emptied, and a def of another file becomes a stand-in with the same types and
with the fields that are read. Whatever is left out makes llvm-tblgen fail, and so never misleads.
"""

import re
from collections.abc import Iterable, Iterator
from functools import cache

from schedpred.frontend.td.database import ANY_MODEL, Database, StoredRecords
from schedpred.frontend.td.incremental import NeedsFullParse
from schedpred.frontend.td.incremental.index import Program
from schedpred.frontend.td.incremental.outline import (
    OPERATOR,
    Declaration,
    Mentions,
    Outline,
    TopLevelStatement,
    punctuation,
)
from schedpred.frontend.td.modelling import is_scheduling_class
from schedpred.frontend.td.records import is_anonymous
from schedpred.support.errors import Location

# An edit to one of these changes the target itself.
TARGET_CLASSES = frozenset(
    {"Instruction", "InstAlias", "Pattern", "Predicate", "Register", "RegisterTuples"}
    | {"RegisterClassLike", "DAGOperand", "PointerLikeRegClass", "unknown_class", "CalleeSavedRegs"}
    | {"Target", "Processor", "ProcessorAlias", "SubtargetFeature", "SDPatternOperator"}
    | {"ComplexPattern", "IntrinsicProperty", "InstrInfo"}
)
UNSURE = "SchedpredUnsure"
# It starts no line, but ends the search for a def's column, which is quadratic in a long line.
_BREAK = " \r "
_TYPE = re.compile(r"\b(\w++)(?=\s*>|\s+[A-Za-z_])")
_OWN_NAME = re.compile(r"!cast<\w+>\(NAME\)")
_EXISTS = re.compile(r"!exists\s*<")


class KnownDefs:
    """The defs of the full parse. Of an instruction, only the name is kept."""

    def __init__(self, records: StoredRecords, database: Database) -> None:
        self.locate = cache(records.locate)
        self.instruction_classes = set(database.instruction_classes)
        self._records = records
        self._opcodes = database.target.opcodes

    def among(self, words: Iterable[str]) -> set[str]:
        return {each for each in words if each in self._records.group_of or each in self._opcodes}

    def classes(self, name: str) -> tuple[str, ...]:
        group = self._records.group_of.get(name)
        return group.classes if group else ("Instruction",)

    def fields(self, name: str, wanted: set[str]) -> list[tuple[str, str, str]]:
        """The type, name and value of each."""
        if not (group := self._records.group_of.get(name)) or not group.bodies:
            return []
        record = self._records[name]
        return [
            (
                re.findall(rf"(\S+) {field} = ", record.body.decode(errors="replace"))[0],
                field,
                value,
            )
            for field, value in record.fields.items()
            if field in wanted
        ]

    def of_types(self, types: set[str], shared: bool = False) -> list[str]:
        """With `shared`, only those of no scheduling model."""
        groups = (group for type in types for group in self._records.groups_of(type))
        chosen = (each for each in groups if not shared or each.model == ANY_MODEL)
        return [name for group in chosen for name in group.names if not is_anonymous(name)]


class Excerpt:
    def __init__(
        self,
        program: Program,
        unit: str,
        versions: Iterable[Outline],
        mentions: Mentions,
        later_multiclasses: Iterable[Declaration],
        known: KnownDefs,
    ) -> None:
        """`versions` has the old and the new files of the unit, which share one excerpt."""
        self._program = program
        self._unit = unit
        self._known = known
        self._start = program.positions[unit]
        self._whole: dict[Declaration, TopLevelStatement] = {}
        self._codes: dict[Declaration | str, str] = {unit: _distinct_statements(versions)}
        self._mentions: dict[Declaration | str, Mentions] = {unit: mentions}
        self._types: set[str] = set()
        self._fields: set[str] = set()
        self.stand_ins: set[str] = set()
        self._earlier = cache(self._find_earlier)
        self._position = cache(self._find_position)
        self._is_earlier = cache(self._lies_earlier)
        self._ancestors = cache(self._find_ancestors)
        self._parents = cache(self._write_parents)
        self._stand_in_parents = cache(
            lambda classes: self._parents(tuple(each for each in classes if each in self._types))
        )
        self._emptied: dict[str, list[Declaration]] = {}
        self._find_declarations()
        self._repeated: dict[str, list[range]] = {}
        for each in {*later_multiclasses, *self._whole}:
            if each.kind == "multiclass":
                lines = program.outline(each.file).lines(each)
                self._repeated.setdefault(each.file, []).append(lines)
        self._prelude = self._write_prelude()

    def sources(self, unit_files: Iterable[Outline]) -> dict[str, bytes]:
        """The files of the program, with this version of the unit."""
        texts = self._prelude | {
            each.name: _guarded(TopLevelStatement(each.text, each.code)) for each in unit_files
        }
        return {name: text.encode("latin-1") for name, text in texts.items()}

    def _find_earlier(self, name: str) -> list[Declaration]:
        program = self._program
        return [
            each
            for each in program.declarations(name)
            if self._position(each)[: len(self._start)] < self._start
        ]

    def _find_position(self, declaration: Declaration) -> tuple[int, ...]:
        line = self._program.outline(declaration.file).line(declaration.start)
        return (*self._program.positions[declaration.file], line)

    def _find_declarations(self) -> None:
        pending = list(self._codes)
        while pending:
            code, mentions = self._codes[user := pending.pop()], self._mentions[user]
            if mentions.prints_records or mentions.types_of("instances"):
                raise NeedsFullParse("!repr and !instances see more than a stand-in has")
            self._fields |= mentions.fields
            self._types.update(_TYPE.findall(code))
            for name in mentions.words & self._program.declaring_files.keys():
                for each in self._earlier(name):
                    is_used = name in mentions.instantiated or each.kind in ("defvar", "deftype")
                    if is_used and each not in self._whole:
                        self._keep_whole(each)
                        pending.append(each)
        for name in self._types & self._program.declaring_files.keys():
            self._keep_as_type(name)
        tests = Mentions.union(self._mentions.values()).types_of("isa")
        whole = {each.name for each in self._whole if each.kind == "class"}
        if tests & self._known.instruction_classes or whole & self._ancestors("Instruction"):
            raise NeedsFullParse("a stand-in has too little of an instruction")

    def _keep_whole(self, declaration: Declaration) -> None:
        program = self._program
        if declaration.name in TARGET_CLASSES:
            raise NeedsFullParse(f"{self._unit} may define a {declaration.name}")
        if not all(each.at_top_level for _, each in program.ancestry(declaration.file)):
            raise NeedsFullParse(f"{declaration.file} is included within another statement")
        self._whole[declaration] = program.outline(declaration.file).statement(declaration)
        self._codes[declaration] = code = self._whole[declaration].code
        self._mentions[declaration] = Mentions.of(code)

    def _keep_as_type(self, name: str) -> None:
        classes = [each for each in self._earlier(name) if each.kind == "class"]
        if classes and name not in self._emptied and self._whole.keys().isdisjoint(classes):
            self._emptied[name] = classes
            self._types.add(name)
            for each in classes:
                for parent in self._program.outline(each.file).header(each).parents:
                    self._keep_as_type(parent)
                for type, _ in self._fields_read(each):
                    for word in re.findall(r"\w+", type):
                        self._types.add(word)
                        self._keep_as_type(word)

    def _fields_read(self, declaration: Declaration) -> list[tuple[str, str]]:
        if declaration.name in self._known.instruction_classes:
            return []  # Their values are not known, so reading one must fail.
        outline = self._program.outline(declaration.file)
        body = outline.code[outline.header(declaration).body_start : outline.end_of(declaration)]
        declared = re.findall(r"[{;]\s*(?:field\s+)?([\w<>]+)\s+(\w+)\s*(?=[=;])", body)
        return [
            (t, name) for t, name in declared if name in self._fields and t not in ("let", "defvar")
        ]

    def _find_ancestors(self, name: str) -> frozenset[str]:
        headers = (
            self._program.outline(each.file).header(each)
            for each in self._earlier(name)
            if each.kind == "class"
        )
        parents = {parent for header in headers for parent in header.parents}
        return frozenset(parents).union(*map(self._ancestors, parents))

    def _write_parents(self, classes: tuple[str, ...]) -> str:
        """The most derived of these classes, with a value for each argument that needs one."""
        implied = set[str]().union(*map(self._ancestors, classes))
        written = []
        for name in (each for each in classes if each not in implied):
            whole = [d for d in self._earlier(name) if d in self._whole and d.kind == "class"]
            count = max(
                (self._program.outline(d.file).header(d).required_arguments for d in whole),
                default=0,
            )
            written.append(f"{name}<{', '.join(['?'] * count)}>" if count else name)
        return f" : {', '.join(written)}" if written else ""

    def _is_defined_earlier(self, name: str) -> bool | None:
        """None where a multiclass defines it that the unit, or what follows, instantiates too."""
        return self._is_earlier(self._known.locate(name))

    def _lies_earlier(self, place: Location | None) -> bool | None:
        if place is None or (position := self._program.position(place)) is None:
            return None
        if position[: len(self._start)] >= self._start:
            return False
        return None if any(place.line in r for r in self._repeated.get(place.file, ())) else True

    def _stand_ins(self, names: Iterable[str]) -> Iterator[str]:
        for name in sorted(set(names) - self.stand_ins):
            if name not in self.stand_ins and self._is_defined_earlier(name):
                self.stand_ins.add(name)
                classes = self._known.classes(name)
                fields = self._known.fields(name, self._fields)
                inherited = ""
                for type, field, value in fields:
                    words = re.findall(r"\w+", f"{type} {value}")
                    if '"' in value or "[{" in value or any(map(is_anonymous, words)):
                        raise NeedsFullParse(f"{name}.{field} cannot be copied")
                    yield from self._stand_ins(self._known.among(words))
                    inherited += f"{type} {field} = {value}; "
                parents = self._stand_in_parents(classes)
                yield f'def "{name}"{parents} {{ {inherited}}}{_BREAK}'

    def _stand_ins_for(self, user: Declaration | str) -> str:
        names = self._known.among(self._mentions[user].words)
        if isinstance(user, Declaration):
            # There, the name of a def that comes later is that of a field or a variable.
            start = self._position(user)
            places = ((name, self._known.locate(name)) for name in names)
            names = {n for n, at in places if at and (self._program.position(at) or ()) <= start}
        return "".join(self._stand_ins(names))

    def _stand_ins_for_computed_names(self) -> str:
        code = _OWN_NAME.sub("", "\n".join(self._codes.values()))
        mentions = Mentions(operators=frozenset(OPERATOR.findall(code)))
        if not all(is_scheduling_class(each) for each in mentions.types_of("exists")):
            raise NeedsFullParse("!exists asks about defs that are not kept")
        tested = self._known.of_types(mentions.types_of("exists"))
        # A cast to a missing def fails, so the many defs of other models can be left out.
        cast = self._known.of_types(mentions.types_of("cast"), shared=True)
        text = "".join(self._stand_ins([*tested, *cast]))
        unsure = (
            each
            for each in tested
            if each not in self.stand_ins and self._is_defined_earlier(each) is None
        )
        return text + "".join(f'def "{UNSURE}{each}" : {UNSURE};{_BREAK}' for each in unsure)

    def _write_prelude(self) -> dict[str, str]:
        """Stand-ins share the line of the statement that first needs them, so no line moves."""
        program = self._program
        pieces: dict[str, dict[int, str]] = {}
        emptied = [each for classes in self._emptied.values() for each in classes]
        for each in sorted([*self._whole, *emptied], key=lambda d: (self._position(d), d.start)):
            outline = program.outline(each.file)
            if each in self._whole:
                text = self._stand_ins_for(each) + _guarded(self._whole[each])
            else:
                parents = self._parents(tuple(outline.header(each).parents))
                fields = "".join(f"{type} {name}; " for type, name in self._fields_read(each))
                text = f"class {each.name}{parents} {{ {fields}}} "
            pieces.setdefault(each.file, {})[each.start] = text
        for file in [self._unit, *pieces]:
            for includer, include in program.ancestry(file):
                directive = program.outline(includer).text[include.start : include.end]
                pieces.setdefault(includer, {})[include.start] = directive
        includer, include = program.includers[self._unit]
        pieces[includer][include.start] = (
            self._stand_ins_for(self._unit)
            + self._stand_ins_for_computed_names()
            + f"def : {UNSURE}; "  # Its number is the last before the unit's.
            + pieces[includer][include.start]
        )
        pieces[program.root][-1] = f"class {UNSURE};"
        return {
            file: _at_their_lines(program.outline(file), pieces[file])
            for file in program.positions
            if file in pieces
        }


def _distinct_statements(versions: Iterable[Outline]) -> str:
    """Most statements are the same in both versions, and many within one."""
    statements = {
        " ".join(each.split()) for version in versions for each in version.code.split(";")
    }
    return ";".join(statements)


def _at_their_lines(outline: Outline, pieces: dict[int, str]) -> str:
    parts, line = [], 1
    for start, text in sorted(pieces.items()):
        own_line = outline.line(max(start, 0))
        parts.append("\n" * (own_line - line) + f" {text}")
        line = own_line + text.count("\n")
    return "".join(parts) + "\n"


def _guarded(statement: TopLevelStatement) -> str:
    """Makes each `!exists` fail on a def that may have been defined either earlier or later."""
    text = statement.text
    for found in reversed(list(_EXISTS.finditer(statement.code))):
        marks = punctuation(statement.code, found.start())
        bounds = (at for mark, at, depth in marks if depth == 0 and mark in "()")
        start, end = next(bounds, 0), next(bounds, 0)
        name = text[start + 1 : end]
        if not name or "\n" in name or "!exists" in name:
            raise NeedsFullParse("an !exists spans lines, or holds another")
        sure = f'!not(!exists<{UNSURE}>(!strconcat("{UNSURE}", {name})))'
        test = text[found.start() : end + 1]
        text = f"{text[: found.start()]}!cond({sure} : {test}){text[end + 1 :]}"
    return text
