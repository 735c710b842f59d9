"""The compiler's latency from a def to a use, as TargetSchedModel::computeOperandLatency has it."""

import re
from typing import NoReturn

from schedpred import ast
from schedpred.instruction import Inst
from schedpred.query.answers import Evaluator
from schedpred.sema.machine import Machine
from schedpred.sema.sched_class import SchedClass, Status
from schedpred.support.errors import SchedpredError, UnknownAnswerError

# What LLVM makes of a negative latency.
UNKNOWN_LATENCY = 1000
# They and the meta instructions cost nothing by default.
_TRANSIENT = frozenset(("PHI", "G_PHI", "COPY", "INSERT_SUBREG", "SUBREG_TO_REG", "REG_SEQUENCE"))
# These targets read their itineraries with C++ of their own.
_OWN_ITINERARY_CODE = frozenset(("ARM", "Hexagon", "PPC", "R600"))
# The opcodes for which a target's isHighLatencyDef may be true. Its lists change by release.
_MAYBE_HIGH_LATENCY = {"X86": r"V?(DIV|SQRT)[PS][SD]|VP?SCATTER", "RISCV": r".*(DIV|REM|SQRT)"}


class OperandLatency:
    def __init__(self, evaluator: Evaluator) -> None:
        self._evaluator = evaluator
        self._sched_model = evaluator.sched_model
        self._target = evaluator.model.target

    def between(self, writer: Inst, result: int, reader: Inst | None, operand: int) -> int:
        """Without a reader, the latency of the result by itself."""
        _check(writer, result, is_def=True)
        if reader is not None:
            _check(reader, operand, is_def=False)
        if (machine := self._sched_model.machine) is None:
            self._unknown(writer, f"{self._sched_model.declared.name} does not record its machine")
        if machine.itineraries:
            return self._by_itinerary(machine, writer, result, reader, operand)
        place = sum(each.kind == "reg" and each.is_def for each in writer.operands[:result])
        latencies = set()
        for written in self._classes(writer):
            if place >= len(written.write_latencies or ()):
                latencies.add(self._default(machine, writer))
                continue
            assert written.write_latencies is not None and written.write_ids is not None
            cycles = written.write_latencies[place]
            cycles = UNKNOWN_LATENCY if cycles < 0 else cycles
            if reader is None:
                latencies.add(cycles)
                continue
            use = sum(each.is_read for each in reader.operands[:operand])
            advances = (
                each.advance(use, written.write_ids[place]) for each in self._classes(reader)
            )
            latencies.update(max(cycles - advance, 0) for advance in advances)
        if len(latencies) > 1:
            reasons = (self._evaluator.resolve(each).reason for each in (writer, reader) if each)
            self._unknown(writer, "it " + next(filter(None, reasons)))
        return latencies.pop()

    def _classes(self, inst: Inst) -> list[SchedClass]:
        """Those that it may have."""
        found = self._evaluator.resolve(inst)
        classes = [leaf.sched_class for leaf in found.figures.leaves] if found.figures else []
        if not classes or any(
            each.status not in (Status.VALID, Status.INVALID) for each in classes
        ):
            self._unknown(inst, found.reason)
        return classes

    def _default(self, machine: Machine, inst: Inst) -> int:
        if inst.opcode in _TRANSIENT or "isMeta" in self._target.opcodes[inst.opcode].attributes:
            return 0
        if self._may_load(inst):
            return machine.load_latency
        if re.match(_MAYBE_HIGH_LATENCY.get(self._target.name, "$"), inst.opcode):
            self._unknown(inst, "it depends on the C++ `isHighLatencyDef`")
        return 1

    def _may_load(self, inst: Inst) -> bool:
        if inst.opcode in ("BUNDLE", "INLINEASM", "INLINEASM_BR"):
            self._unknown(inst, "it depends on whether what is inside may load")
        if (flags := self._target.flags_of(inst.opcode)) is None:
            self._unknown(inst, "the model does not record whether it may load")
        return "mayLoad" in flags

    def _by_itinerary(
        self, machine: Machine, writer: Inst, result: int, reader: Inst | None, operand: int
    ) -> int:
        if self._target.name in _OWN_ITINERARY_CODE:
            self._unknown(
                writer, f"it depends on the C++ that reads {self._target.name}'s itineraries"
            )
        written, bypass = self._operand_cycle(writer, result)
        if written is not None and reader is None:
            return written
        read, taken = (None, "") if reader is None else self._operand_cycle(reader, operand)
        if written is not None and read is not None and read <= written + 1:
            cycles = written - read + 1
            return cycles - 1 if cycles and bypass and bypass == taken else cycles
        data = self._sched_model.itinerary(writer.opcode)
        return max(0 if data is None else data.stage_latency(), self._default(machine, writer))

    def _operand_cycle(self, inst: Inst, index: int) -> tuple[int | None, str]:
        """When the operand is written or read, and through which bypass."""
        data = self._sched_model.itinerary(inst.opcode)
        if data is None or index >= len(data.operand_cycles):
            return None, ""
        bypass = dict(enumerate(data.bypasses)).get(index, "")
        return data.operand_cycles[index], "" if bypass == ast.NO_BYPASS else bypass

    def _unknown(self, inst: Inst, reason: str) -> NoReturn:
        raise UnknownAnswerError(
            f"the latency of {inst} on {self._evaluator.cpu} is unknown: {reason}"
        )


def _check(inst: Inst, index: int, is_def: bool) -> None:
    if inst.form != "mi":
        raise SchedpredError(f"{inst} is an MCInst; the compiler's latencies are those of MIR")
    operands = dict(enumerate(inst.operands))
    if index not in operands or (operands[index].kind, operands[index].is_def) != ("reg", is_def):
        raise SchedpredError(
            f"operand {index} of {inst} is no register {'def' if is_def else 'use'}"
        )
