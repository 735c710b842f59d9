"""Every opcode's scheduling class on every model of LLVM 21, against that release's libLLVM."""

from collections import Counter

import pytest

from schedpred.frontend.loading import load_model
from support.libllvm import llvm21, llvm_tree
from support.tables import assert_same_classes, assert_same_machine, their_tables

# The targets of a default build.
TARGETS = {
    "AArch64/AArch64": "aarch64",
    "AMDGPU/AMDGPU": "amdgcn",
    "AMDGPU/R600": "r600",
    "ARM/ARM": "arm",
    "AVR/AVR": "avr",
    "BPF/BPF": "bpfel",
    "Hexagon/Hexagon": "hexagon",
    "Lanai/Lanai": "lanai",
    "LoongArch/LoongArch": "loongarch64",
    "MSP430/MSP430": "msp430",
    "Mips/Mips": "mips64",
    "NVPTX/NVPTX": "nvptx64",
    "PowerPC/PPC": "powerpc64",
    "RISCV/RISCV": "riscv64",
    "Sparc/Sparc": "sparcv9",
    "SystemZ/SystemZ": "s390x",
    "VE/VE": "ve",
    "WebAssembly/WebAssembly": "wasm32",
    "X86/X86": "x86_64",
    "XCore/XCore": "xcore",
}


@pytest.mark.parametrize("root", TARGETS)
def test_no_field_of_any_class_differs(root):
    model = load_model(llvm_tree(21) / "lib" / "Target" / f"{root}.td")
    cpus = [each.cpus[0] for each in model.sched_models]
    class_of, tables = their_tables(llvm21(), TARGETS[root], cpus)
    assert class_of.keys() == model.target.opcodes.keys()
    counts = Counter()
    for sched_model, table in zip(model.sched_models, tables, strict=True):
        assert_same_machine(sched_model, table)
        counts += assert_same_classes(sched_model, class_of, table)
    print(root, len(cpus), dict(counts))
    assert counts["valid"] + counts["invalid"] + counts["variant"] == len(cpus) * len(class_of)
