"""Example instructions as text that `eval` replays, and as assembly where that can be had."""

import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress

from msgspec import Struct, structs

from schedpred.decode import KIND_OF_FORM, DecodeOptions, decode, format_inst
from schedpred.decode.described import write_assembly
from schedpred.decode.triples import ARCHITECTURES
from schedpred.frontend.loading import Source
from schedpred.instruction import Inst, Operand
from schedpred.sema.binding import BoundModel
from schedpred.support.errors import SchedpredError
from schedpred.support.llvm_tools import ToolRun, find_tool
from schedpred.target.described import DescribedTarget
from schedpred.target.description import Target
from schedpred.target.vtype import selecting

# llc stops at the first instruction that it rejects, and is run again without it.
MAX_LLC_RUNS = 6
_MIR_FUNCTION = "---\nname: example{}\nbody: |\n  bb.0:\n    {}\n...\n"


class Shown(Struct, frozen=True):
    # The value for `eval --input`.
    input: str
    text: str
    assembly: str | None = None


def show_examples(
    model: BoundModel, insts: Sequence[Inst], llvm_bin: Source | None = None
) -> list[Shown]:
    assembly: Mapping[Inst, str] = {}
    if model.target.name != "X86":
        # Only x86 has prefixes, so elsewhere an example need not say that it has none.
        insts = [structs.replace(i, prefixes=None) if i.form == "mc" else i for i in insts]
    if isinstance(target := model.target, DescribedTarget):
        assembly = {
            i: text for i in insts if i.form == "mc" and (text := write_assembly(target, i))
        }
    elif target.name in ARCHITECTURES:
        # Assembly is a courtesy: without LLVM's programs, an example still has its exact form.
        with suppress(SchedpredError):
            plain = {inst: structs.replace(inst, pseudo=None) for inst in insts}
            texts = _assembly(target, dict.fromkeys(plain.values()), llvm_bin)
            assembly = {
                inst: f"{selecting(target, inst.pseudo)}; {text}" if inst.pseudo else text
                for inst in insts
                if (text := texts.get(plain[inst]))
            }
    return [Shown(KIND_OF_FORM[each.form], format_inst(each), assembly.get(each)) for each in insts]


def _assembly(target: Target, insts: Iterable[Inst], llvm_bin: Source | None) -> dict[Inst, str]:
    """llc prints each instruction, and a text counts only if llvm-mc makes the same of it again."""
    real = [i for i in insts if i.form == "mc" and not target.opcodes[i.opcode].is_internal]
    if not real:
        return {}
    printed = _print(target, real, find_tool("llc", llvm_bin))
    found: dict[Inst, str] = {}
    # x86 has several encodings for one text, and a prefix picks the longer one.
    for prefix in ["", "{evex} "] if target.name == "X86" else [""]:
        texts = {inst: prefix + text for inst, text in printed.items() if inst not in found}
        found |= _those_that_assemble(target, texts, llvm_bin)
    return found


def _print(target: Target, insts: list[Inst], llc: str) -> dict[Inst, str]:
    triple = ARCHITECTURES[target.name].triple
    command = [
        llc,
        f"-mtriple={triple}",
        "-x=mir",
        "-start-after=livedebugvalues",
        "-asm-verbose=0",
    ]
    functions = {
        number: _MIR_FUNCTION.format(number, _as_mir(target, inst))
        for number, inst in enumerate(insts)
    }
    for _ in range(MAX_LLC_RUNS):
        assembly, complaints = _run(command, "".join(functions.values()))
        if bodies := re.findall(r"^example(\d+):\n(.*?)^\.Lfunc_end", assembly, re.M | re.S):
            lines = {insts[int(n)]: re.findall(r"^\t([^.].*)", body, re.M) for n, body in bodies}
            return {
                inst: " ".join([*sorted(inst.prefixes or ()), *found[0].split()])
                for inst, found in lines.items()
                if len(found) == 1
            }
        if verified := re.search(r"^- function: +example(\d+)", complaints, re.M):
            del functions[int(verified[1])]
        elif parsed := re.search(r"<stdin>:(\d+):", complaints):
            del functions[list(functions)[(int(parsed[1]) - 1) // _MIR_FUNCTION.count("\n")]]
        else:
            break
    return {}


def _run(command: list[str], text: str) -> tuple[str, str]:
    with ToolRun(command, [text]) as run:
        try:
            return "".join(run.output()), run.diagnostics()
        except SchedpredError:
            return "", run.diagnostics()  # The verifier aborts.


def _as_mir(target: Target, inst: Inst) -> str:
    shape = target.opcodes[inst.opcode]
    operands = [
        Operand("symbol", each.value)
        if each.kind == "expr"
        else structs.replace(each, is_def=index < shape.num_defs)
        for index, each in enumerate(inst.operands)
    ]
    return format_inst(Inst(inst.opcode, (*operands, *shape.implicit_operands()), "mi"))


def _those_that_assemble(
    target: Target, texts: Mapping[Inst, str], llvm_bin: Source | None
) -> dict[Inst, str]:
    wanted = list(texts)
    results: dict[int, list[Inst]] = {}
    source = "".join(f"{text}\n" for text in texts.values())
    try:
        for batch in (
            decode(target, source, "asm", DecodeOptions(llvm_bin=llvm_bin)) if texts else ()
        ):
            for line, item in zip(batch.places, batch.items, strict=True):
                prefixes = None if wanted[line - 1].prefixes is None else item.inst.prefixes
                results.setdefault(line, []).append(structs.replace(item.inst, prefixes=prefixes))
    except SchedpredError as error:
        bad = {problem.location.line for problem in error.problems if problem.location}
        rest = {inst: texts[inst] for line, inst in enumerate(wanted, 1) if line not in bad}
        return _those_that_assemble(target, rest, llvm_bin) if len(rest) < len(texts) else {}
    return {inst: texts[inst] for line, inst in enumerate(wanted, 1) if results.get(line) == [inst]}
