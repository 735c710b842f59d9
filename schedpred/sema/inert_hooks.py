"""Why a hook's answer may change nothing in llvm-mca."""

import os
from collections.abc import Sequence
from pathlib import Path

from schedpred import ast
from schedpred.sema.binding import BoundModel, SchedModel

MOVE_HOOK = ast.IsOptimizableRegisterMoveDecl.name
INCLUDE_MACRO = "GET_STIPREDICATE_DEFS_FOR_MC_ANALYSIS"
CPP_FILES = "MCTargetDesc/*.cpp"
# LLVM's own targets that have scheduling classes, and no such include.
_WITHOUT_HOOKS = frozenset(("AArch64", "AMDGPU", "ARM", "Lanai", "Mips", "PPC", "RISCV", "SystemZ"))


def why_inert(model: BoundModel, sched_model: SchedModel, hook: str, opcode: str) -> str:
    """Empty unless it is known that a true answer has no effect."""
    if hook in ast.STOCK_HOOKS and lacks_include(model, sched_model):
        return f"{model.target.name}'s MCTargetDesc does not include the hooks"
    if hook == MOVE_HOOK and not may_eliminate(model, sched_model, opcode):
        return f"no RegisterFile of {sched_model.declared.name} allows move elimination for it"
    return ""


def lacks_include(model: BoundModel, sched_model: SchedModel) -> bool:
    """The target's C++ decides, where it lies beside the model. A Python model is emitted apart."""
    if not sched_model.imported:
        return False
    found, known = None, model.model.hook_includes
    if place := sched_model.declared.location:
        if (folder := os.path.dirname(place.file)) not in known:
            known[folder] = _includes(Path(folder))
        found = known[folder]
    return model.target.name in _WITHOUT_HOOKS if found is None else not found


def _includes(folder: Path) -> bool | None:
    try:
        return includes_hooks([file.read_bytes() for file in folder.glob(CPP_FILES)])
    except OSError:
        return None


def includes_hooks(sources: Sequence[bytes]) -> bool | None:
    """Given the text of a target's `CPP_FILES`. None if it has none."""
    return any(INCLUDE_MACRO.encode() in each for each in sources) if sources else None


def may_eliminate(model: BoundModel, sched_model: SchedModel, opcode: str) -> bool:
    """A register is renamed in the file that lists it or a register around it."""
    target, machine = model.target, sched_model.machine
    shape = target.opcodes[opcode]
    results = target.register_classes.get(shape.operands[0].reg_class) if shape.num_defs else None
    if machine is None or not results:
        return True
    return any(
        register in results or not set(target.registers[register].sub_registers).isdisjoint(results)
        for file in machine.register_files
        for name, allows in zip(
            ast.names_in(file.register_classes), file.allow_move_elimination, strict=False
        )
        if allows
        for register in target.register_classes.get(name, ())
    )
