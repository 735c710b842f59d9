"""Registers, with the tuples that llvm-tblgen makes up, their classes and their numbers."""

import re
from collections.abc import Iterable

from schedpred.frontend.td.records import Record, Records, is_anonymous
from schedpred.frontend.td.sets import members
from schedpred.language.node import MAX_DEPTH
from schedpred.target.description import Register


class RegisterBank:
    def __init__(self, records: Records) -> None:
        self._records = records
        self._sets: dict[str, list[str]] = {}
        self._open: set[str] = set()
        self._declared = records.of("Register")
        # As declared: with direct sub-registers only.
        self._direct = {
            each.name: Register(each.text("AsmName"), each.names("SubRegs"), each.names("Aliases"))
            for each in self._declared
        }
        self._positions = {each.name: each.value("PositionOrder") for each in self._declared}
        self._tuples = [self._expand(each.name) for each in records.of("RegisterTuples")]
        self.class_names = {
            each.name: self._class_name(each) for each in records.of("RegisterClass")
        }
        for by_mode in records.of("RegClassByHwMode"):
            if len(options := set(by_mode.names("Objects"))) == 1:
                self.class_names[by_mode.name] = self._class_name(records[options.pop()])

    def _class_name(self, record: Record) -> str:
        if not is_anonymous(record.name):
            return record.name
        return "_".join(["class", *self._expand(record.name)])

    def classes(self) -> dict[str, tuple[str, ...]]:
        return {
            self.class_names[r.name]: tuple(self._expand(r.name))
            for r in self._records.of("RegisterClass")
        }

    def registers(self) -> dict[str, Register]:
        aliases = {name: list(each.aliases) for name, each in self._direct.items()}
        for name, register in self._direct.items():
            for other in register.aliases:
                aliases.get(other, []).append(name)
        return {
            name: Register(each.asm_name, self._parts(name), tuple(dict.fromkeys(aliases[name])))
            for name, each in self._direct.items()
        }

    def _parts(self, name: str) -> tuple[str, ...]:
        found = list(self._direct[name].sub_registers)
        seen = set(found)
        for part in found:
            for each in self._direct.get(part, Register()).sub_registers:
                if each not in seen:
                    seen.add(each)
                    found.append(each)
        return tuple(found)

    def numbering(self) -> tuple[str, ...]:
        """Tuples follow the other registers, but X86 mixes them in since it has positions."""
        groups = [[each.name for each in self._declared], *self._tuples]
        if any("X86Reg" in r.classes and "PositionOrder" in r.fields for r in self._declared[:1]):
            groups = [[name for group in groups for name in group]]
        return tuple(name for group in groups for name in sorted(group, key=self._order))

    def _order(self, name: str) -> tuple[object, ...]:
        parts = re.findall(r"[0-9]+|[^0-9]+", name)
        numbers = [(len(part), part) for part in parts[1::2]]
        position = self._positions[name]
        return position if isinstance(position, int) else 0, len(parts), parts[::2], numbers

    def _expand(self, name: str) -> list[str]:
        if name in self._direct:
            return [name]
        if name not in self._sets:
            record = self._records[name]
            if name in self._open or len(self._open) > MAX_DEPTH:
                record.refuse(f"its members lead back to it, or nest more than {MAX_DEPTH} deep")
            self._open.add(name)
            if "RegisterTuples" in record.classes:
                self._sets[name] = list(self._zip(record))
            else:
                field = "SaveList" if "CalleeSavedRegs" in record.classes else "MemberList"
                self._sets[name] = members(record.dag(field), self._expand)
            self._open.remove(name)
        return self._sets[name]

    def _zip(self, record: Record) -> Iterable[str]:
        columns = [members(each, self._expand) for each in record.get("SubRegs", tuple)]
        spellings = iter(record.names("RegAsmNames"))
        for parts in zip(*columns, strict=False):
            name = "_".join(parts)
            self._direct[name] = Register(next(spellings, ""), parts)
            own = record.value("PositionOrder")
            self._positions[name] = self._positions[parts[0]] if own is None else own
            yield name
