"""An instruction's own SchedRW and itinerary class, on a target that is written in Python."""

from pathlib import Path

import pytest

from schedpred import Model, SchedpredError, ast
from schedpred.check import check_model
from schedpred.emit.td.writer import emit_tablegen
from schedpred.frontend.loading import load_model
from schedpred.isa import Isa
from support.mini import drop_intrinsics
from support.round_trips import figures, generated

WREN = Path(__file__).parents[2] / "examples" / "wren" / "wren_model.py"
Fast, Slow = ast.SchedWrite("Fast"), ast.SchedWrite("Slow")


def described():
    isa = Isa("Toy")
    alu = isa.group("alu", sched_rw=Fast, itinerary="IIC_ALU")
    alu.instruction("ADD")
    alu.instruction("MUL", sched_rw=[ast.WriteSequence("Twice", [Slow], 2), Fast])
    alu.instruction("DIV", sched_rw=[], itinerary="IIC_Div")
    isa.group("other").instruction("NOP")
    isa.processor("toy")
    return isa.target()


def toy(*more, **parameters):
    costs = [ast.WriteRes(Fast), ast.WriteRes(Slow, latency=3), *more]
    return load_model(Model(described(), [ast.SchedMachineModel("M", "toy", costs, **parameters)]))


def test_an_instruction_has_its_own_or_its_groups():
    stage = ast.InstrItinData("IIC_ALU", [ast.InstrStage(2, "Pipe")])
    more = ast.ItinRW(Slow, "IIC_Div"), ast.ProcessorItineraries("Pipe", [], [stage])
    core = toy(*more).sched_model("toy")
    opcodes = ["ADD", "MUL", "DIV", "NOP"]
    latencies = [core.resolve(each).leaves[0].sched_class.write_latencies for each in opcodes]
    assert latencies == [(1,), (6, 1), (3,), None]
    assert [core.itinerary(each) for each in opcodes] == [stage, stage, None, None]
    assert core.resolve("MUL").rule.location.file == __file__


def test_a_complete_model_covers_every_instruction():
    (finding,) = check_model(toy(), select=["build-error"]).findings
    assert finding.message == "M is a CompleteModel, and has no write for DIV, NOP"
    assert check_model(toy(complete_model=False), select=["build-error"]).findings == []


def test_an_itinerary_class_must_be_one_of_the_targets():
    with pytest.raises(SchedpredError, match="'IIC_Dev' in Toy; did you mean IIC_Div"):
        toy(ast.ItinRW(Slow, "IIC_Dev"))


def test_every_mistake_is_reported():
    isa = Isa("Toy")
    group = isa.group("all")
    group.instruction("A", sched_rw=[Fast, ast.SchedWriteRes("Own")])
    group.instruction("B", sched_rw=ast.SchedRead("Fast"))
    with pytest.raises(SchedpredError) as raised:
        isa.target()
    first, second = raised.value.problems
    assert first.message.startswith("Own belongs to a model, and not in sched_rw")
    assert second.message == "duplicate write or read name 'Fast'"
    assert (first.location.file, second.location.line - first.location.line) == (__file__, 1)
    with pytest.raises(SchedpredError, match="takes SchedReadWrite, not str"):
        Isa("Toy").group("all", sched_rw="Fast")


def in_tablegen(target, export):
    """As much of a described target as its scheduling models need."""
    scheds = {each.opcodes[0]: each for each in target.declarations if isinstance(each, ast.Sched)}
    kinds = {rw.name: type(rw).__name__ for each in scheds.values() for rw in each.listed()}
    lines = ['include "llvm/Target/Target.td"', *(f"def {n} : {k};" for n, k in kinds.items())]
    lines += [f'let Namespace = "Wren" in def {n} : Register<"{n}">;' for n in target.registers]
    lines.append('def GPR : RegisterClass<"Wren", [i32], 32, (add R0, SP)>;')
    lines.append("defm : RemapAllTargetPseudoPointerOperands<GPR>;")
    for name, shape in target.opcodes.items():
        own = [each.name for each in scheds[name].listed()] if name in scheds else []
        operands = ", ".join(f"unknown:$o{n}" for n in range(len(shape.operands)))
        lines.append(
            f'def {name} : Instruction {{ let Namespace = "Wren"; let OutOperandList = (outs); '
            f"let InOperandList = (ins {operands}); let SchedRW = [{', '.join(own)}]; }}"
        )
    lines.append(export)
    for cpu in ("Wren1", "Wren2"):
        lines.append(f'def : ProcessorModel<"{cpu.lower()}", {cpu}Model, []>;')
        lines.append(f"let SchedModel = {cpu}Model in def : InstRW<[WriteALU], (instrs COPY)>;")
    return "\n".join([*lines, "def I : InstrInfo; def Wren : Target { let InstructionSet = I; }"])


def test_llvm_builds_wrens_models_with_the_same_figures(llvm, tmp_path):
    wren = load_model(WREN)
    drop_intrinsics(tmp_path, llvm.include)
    (root := tmp_path / "Wren.td").write_text(in_tablegen(wren.target, emit_tablegen(wren)))
    flags, resources, latencies, reads = generated(llvm, root).classes["Wren2Model"]["MAC"]
    assert (flags[0], len(resources), latencies[0][0], reads[0][:2]) == ("1", 2, "3", ("0", "2"))
    again = load_model(root)
    for cpu in wren.cpus:
        (machine, ours, _), (other, theirs, _) = (
            figures(m.sched_model(cpu)) for m in (wren, again)
        )
        assert machine == other
        assert ours == {opcode: theirs[opcode] for opcode in ours}
