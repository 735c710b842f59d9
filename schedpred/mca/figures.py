"""What llvm-mca makes of an instruction's scheduling class."""

from collections.abc import Sequence
from contextlib import suppress
from fractions import Fraction
from functools import cache

from msgspec import Struct

from schedpred.decode.batch import Memo
from schedpred.decode.mcinst import parse_operand
from schedpred.decode.names import Names
from schedpred.decode.prefixes import prefixes_in
from schedpred.decode.source import BadInputError, quoted
from schedpred.instruction import Inst, Operand
from schedpred.interpret.evaluate import Test, compile_test
from schedpred.logic import TRUE, Expr
from schedpred.mca.assembly import Assembly, Printed
from schedpred.mca.diagnostics import rejection
from schedpred.mca.flags import Flags
from schedpred.mca.subtarget import Subtarget
from schedpred.mca.table import InstructionRow, PressureResource, units_of
from schedpred.query.answers import Evaluator, why_unknown
from schedpred.sema.binding import BoundModel
from schedpred.sema.sched_class import SchedClass, Status
from schedpred.support.errors import SchedpredError
from schedpred.target import vtype
from schedpred.target.description import INFERRED_FLAGS

_UNRESOLVED = "unable to resolve scheduling class for write variant."
_INVALID = "found an unsupported instruction in the input assembly sequence"
_INCONSISTENT = (
    "found an inconsistent instruction that decodes to zero opcodes and that consumes scheduler "
    "resources."
)
_NO_ITINERARIES = "instruction itineraries are currently unsupported."
_NO_ARM = SchedClass(status=Status.INVALID, reason="no arm of its variant takes it")
_INVALID_ENTRY = SchedClass(
    uops=8191, write_latencies=(), write_ids=(), resources=(), read_advances=()
)
_BARRIERS = {"MFENCE": (True, True), "LFENCE": (True, False), "SFENCE": (False, True)}
_UNSIGNED = 1 << 32


class Unsupported(Struct, frozen=True):
    """An instruction that llvm-mca cannot take, with its message and the model's reason."""

    text: str
    message: str
    reason: str
    # What LLVM's table holds for it.
    row: InstructionRow


class _Test(Struct, frozen=True):
    holds: Test
    condition: Expr
    sched_class: SchedClass


class InstructionFigures:
    def __init__(self, model: BoundModel, subtarget: Subtarget, flags: Flags) -> None:
        self._target = target = model.target
        self._subtarget = subtarget
        known = [each for each in flags.features if each[1:] in target.features]
        self._evaluator = Evaluator(model, subtarget.cpu, mattr=known)
        self._sched_model = sched_model = self._evaluator.sched_model
        if sched_model.machine is None or target.inferred_flags is None:
            raise SchedpredError(
                f"the model does not record all of {subtarget.cpu}'s scheduling model; give the "
                "target's root .td file, or import it again"
            )
        self._machine = machine = sched_model.machine
        if not sched_model.resolver.has_classes:
            cpu = f"cpu '{subtarget.cpu}'"
            note = f"{cpu} provides itineraries. However, {_NO_ITINERARIES}"
            raise rejection(
                "unable to find instruction-level scheduling information for target triple "
                f"'{subtarget.triple}' and {cpu}.",
                *([note] if machine.itineraries else []),
            )
        self.out_of_order = machine.micro_op_buffer_size > 1
        self.resources = [
            PressureResource(
                each.name,
                each.units,
                tuple(name for name in each.members for _ in range(machine.resources[name].units)),
            )
            for each in machine.resources.values()
        ]
        self._units = units_of(self.resources)
        self._barriers = (
            _BARRIERS if target.name == "X86" and not flags.switches["disable-cb"] else {}
        )
        self._names = Names(target)
        self._operands = Memo[str, Operand](
            lambda text: parse_operand(text.rstrip(">"), subtarget.mc.register_name)
        )
        self._pseudo = cache(lambda opcode, state: vtype.pseudo_for(target, opcode, state))
        self._tests = cache(self._list_tests)
        self._plain = Memo(self._plain_row)
        # By the number of an instruction.
        self._prepared: list[InstructionRow | None] = []
        self._row = cache(self._make_row)
        self._outcome = cache(self._find_outcome)
        self._pressure = cache(self._spread)

    def prepare(self, assembly: Assembly) -> None:
        """Finds the rows of the new instructions. A fault counts only once `rows` asks for one."""
        start = len(self._prepared)
        self._prepared += map(self._plain.__getitem__, assembly.opcodes[start:])
        for number in range(start, len(self._prepared)):
            if self._prepared[number] is None:
                with suppress(SchedpredError):
                    row = self._row_of(assembly[number], "")
                    self._prepared[number] = row if isinstance(row, InstructionRow) else None

    def rows(
        self, assembly: Assembly, numbers: Sequence[int]
    ) -> list[InstructionRow | Unsupported]:
        return [self._prepared[each] or self._row_of(assembly[each], "") for each in numbers]

    def rows_under(
        self, assembly: Assembly, numbers: Sequence[int], vtypes: Sequence[vtype.VType]
    ) -> list[InstructionRow | Unsupported]:
        @cache
        def row(number: int, state: vtype.VType) -> InstructionRow | Unsupported:
            pseudo = self._pseudo(assembly.opcodes[number], state)
            return (not pseudo and self._prepared[number]) or self._row_of(assembly[number], pseudo)

        return list(map(row, numbers, vtypes))

    def inst(self, printed: Printed) -> Inst:
        operands = printed.operands.split("\0") if printed.operands != ">" else ()
        prefixes = prefixes_in(printed.text, printed.opcode, self._target)
        return Inst(
            printed.opcode, tuple(map(self._operands.__getitem__, operands)), "mc", prefixes
        )

    def _plain_row(self, opcode: str) -> InstructionRow | None:
        """None unless every instruction of the opcode has this one."""
        if opcode not in self._target.opcodes:
            return None
        tests = self._tests(opcode)
        if tests and tests[0].condition == TRUE and tests[0].sched_class.resources is not None:
            outcome = self._outcome(opcode, tests[0].sched_class, True)
            return outcome if isinstance(outcome, InstructionRow) else None
        return None

    def _list_tests(self, opcode: str) -> list[_Test]:
        return [
            _Test(compile_test(path.condition), path.condition, path.leaf.sched_class)
            for path in self._evaluator.paths(opcode, "mc")
        ]

    def _row_of(self, printed: Printed, pseudo: str) -> InstructionRow | Unsupported:
        try:
            opcode = self._names.opcode(printed.opcode)
            found = self._class_of(self.inst(printed), self._tests(pseudo or opcode))
            # Without a rule, llvm-mca finds no class to call invalid.
            has_rule = self._target.shipped or bool(
                self._sched_model.resolve(pseudo or opcode).rules
            )
            outcome = self._outcome(opcode, found, found is not _NO_ARM and has_rule)
        except BadInputError as error:
            raise SchedpredError(f"{error}, in {quoted(printed.text)}") from None
        if isinstance(outcome, InstructionRow):
            return outcome
        return Unsupported(printed.text, *outcome, self._row(opcode, _INVALID_ENTRY))

    def _class_of(self, inst: Inst, tests: Sequence[_Test]) -> SchedClass:
        found, undecided = _NO_ARM, []
        for test in tests:
            if answer := test.holds(inst):
                found = test.sched_class
                break
            if answer is None:
                undecided.append(test)
        for test in undecided:
            if test.sched_class != found:
                raise BadInputError(f"the scheduling class {why_unknown(test.condition, inst)}")
        return found

    def _find_outcome(
        self, opcode: str, sched_class: SchedClass, has_class: bool
    ) -> InstructionRow | tuple[str, str]:
        if sched_class.status == Status.INVALID:
            return _INVALID if has_class else _UNRESOLVED, sched_class.reason
        if sched_class.status != Status.VALID or sched_class.resources is None:
            reason = sched_class.reason or "its resources are not recorded"
            raise BadInputError(f"{opcode} has no known figures: {reason}")
        if sched_class.uops == 0 and any(each.release for each in sched_class.resources):
            return _INCONSISTENT, ""
        return self._row(opcode, sched_class)

    def _make_row(self, opcode: str, sched_class: SchedClass) -> InstructionRow:
        advances = sched_class.read_advances or ()
        delay = min([0, *(each.cycles for each in advances if not each.write)])
        latency = (sched_class.latency or 0) - delay
        # The bypass is the first advance, of any use, for the first of the slowest writes.
        writes = zip(sched_class.write_latencies or (), sched_class.write_ids or (), strict=True)
        _, slowest = max([(0, ""), *writes], key=lambda write: write[0])
        bypass = next((each.cycles for each in advances if each.write == slowest), 0)
        held = self._target.flags_of(opcode) or ()
        return InstructionRow(
            opcode,
            sched_class.uops or 0,
            latency % _UNSIGNED,
            self._machine.rthroughput(sched_class) or 0.0,
            tuple(flag in held for flag in INFERRED_FLAGS),
            self._barriers.get(opcode, (False, False)),
            (latency - bypass) % _UNSIGNED,
            sched_class.resources or (),
            self._pressure(sched_class),
        )

    def _spread(self, sched_class: SchedClass) -> dict[int, Fraction]:
        by_name = self._machine.pressure(sched_class) or {}
        units = enumerate(each.name for _, each, _ in self._units)
        return {unit: by_name[name] for unit, name in units if name in by_name}
