"""Chooses the opcodes that may run, and checks every instruction before it does."""

import warnings
from collections.abc import Sequence

from msgspec import Struct

from schedpred.instruction import Inst
from schedpred.measure.disassembler import Disassembled, Disassembler, EncodedRegister
from schedpred.measure.encodings import Encoding, find_encodings
from schedpred.measure.experiments import Chain, latency_chains
from schedpred.measure.results import Executed, Measurement
from schedpred.measure.selection import Safety
from schedpred.measure.subject import Numbers, Subject
from schedpred.support.errors import SchedpredWarning
from schedpred.support.llvm_tools import tool_version
from schedpred.target.description import Shape, Target

_NO_ENCODING = "llvm-mc finds no encoding for it on this CPU"
_DESCRIBED_DIFFERENTLY = "llvm-mc and the model give it different operands"


class OpcodePlan(Struct, frozen=True):
    subject: Subject
    chains: list[Chain]
    # With no answers yet.
    measurement: Measurement


def make_plans(
    target: Target, opcodes: Sequence[str], disassembler: Disassembler, host_flags: frozenset[str]
) -> tuple[list[OpcodePlan], dict[str, str]]:
    """Also returns why each other opcode is skipped."""
    encodings, safety = find_encodings(disassembler, host_flags), Safety(target, host_flags)
    subjects, skipped = [], {}
    for opcode in opcodes:
        found = _subject(opcode, target.opcodes[opcode], encodings.get(opcode), safety)
        if isinstance(found, str):
            skipped[opcode] = found
        else:
            subjects.append(found)
    # Building the chains makes each subject encode the instructions in them.
    chains = [latency_chains(each) for each in subjects]
    decoded = iter(disassembler.read([code for each in subjects for code in each.codes.values()]))
    plans = []
    for subject, own_chains in zip(subjects, chains, strict=True):
        examples = {
            numbers: _example(subject, numbers, next(decoded), disassembler.registers)
            for numbers in subject.codes
        }
        checked = {numbers: each for numbers, each in examples.items() if each is not None}
        if len(checked) == len(examples):
            plans.append(OpcodePlan(subject, own_chains, _blank_measurement(subject, checked)))
        else:
            skipped[subject.opcode] = _DESCRIBED_DIFFERENTLY
    release = tool_version(disassembler.tool)[0]
    is_other_release = target.llvm_version not in (None, release)
    if is_other_release and {_NO_ENCODING, _DESCRIBED_DIFFERENTLY} & set(skipped.values()):
        message = (
            f"llvm-mc is of LLVM {release} and the model of LLVM {target.llvm_version}, so opcodes "
            "that differ between them are skipped; choose another with --llvm-bin"
        )
        warnings.warn(message, SchedpredWarning, stacklevel=2)
    return plans, skipped


def _subject(opcode: str, shape: Shape, encoding: Encoding | None, safety: Safety) -> Subject | str:
    if objection := safety.objection(opcode, encoding.mnemonic if encoding else None):
        return objection
    if encoding is None:
        return _NO_ENCODING
    are_registers = [each is not None for each in encoding.fields]
    if [each.kind == "reg" for each in shape.operands] != are_registers:
        return _DESCRIBED_DIFFERENTLY
    subject = Subject(opcode, shape, encoding)
    if not (subject.results and subject.inputs):
        return "it has no register as its input, or none as its result"
    subject.code(subject.distinct)
    if subject.idiom_sources:
        subject.code(subject.same)
    return subject


def _example(
    subject: Subject,
    numbers: Numbers,
    decoded: list[Disassembled],
    known: dict[str, EncodedRegister],
) -> Executed | None:
    """None unless the bytes are this opcode with these registers, and nothing more."""
    if [each.opcode for each in decoded] != [subject.opcode]:
        return None
    operands = list(decoded[0].operands)
    for each in subject.registers:
        if not each.implicit:
            wanted = EncodedRegister(each.kind.name(numbers[each.index]), numbers[each.index])
            if known.get(str(operands[each.index])) != wanted:
                return None
            operands[each.index] = wanted.name
    return Executed(Inst.of(subject.opcode, *operands), decoded[0].text, subject.code(numbers))


def _blank_measurement(subject: Subject, examples: dict[Numbers, Executed]) -> Measurement:
    return Measurement(
        opcode=subject.opcode,
        file=(subject.idiom_sources or subject.sources or subject.results)[0].kind.file,
        distinct=examples[subject.distinct],
        same=examples[subject.same] if subject.idiom_sources else None,
        same_operands=tuple(each.index for each in subject.idiom_sources),
        write=subject.results.index(subject.result),
    )
