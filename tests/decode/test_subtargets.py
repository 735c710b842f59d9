"""The features that a CPU or a binary brings, against llvm-mc's `-mcpu` and llvm-objdump."""

import json
import re
import subprocess

import pytest
from msgspec import structs

import schedpred
from schedpred import ast
from schedpred.cli.eval_inputs import named_inputs, split_by_reading
from schedpred.decode import DecodeOptions, decode
from schedpred.target.description import Feature, Processor, Shape
from support.libllvm import llvm21, root_td, tool
from support.reading import bare_target

pytestmark = pytest.mark.usefixtures("llvm")

RISCV = "add a0, a0, a1\nmul a0, a0, a1\nli a0, 0x80000000\nsext.b a0, a1\nli a1, 0x800"
# Some features of each CPU, among them all that matter to its lines.
CPUS = [
    ("RISCV", "riscv64", "sifive-u74", "m c zca", RISCV),
    ("RISCV", "riscv64", "sifive-x280", "m c zca zba zbb", RISCV),
    ("RISCV", "riscv32", "sifive-e31", "32bit m c zca", RISCV),
    ("RISCV", "riscv64", "veyron-v1", "m c zca xventanacondops", "vt.maskc a0, a1, a2"),
    ("RISCV", "riscv32", "rp2350-hazard3", "32bit m zca zcb zcmp zba zbb zbs", RISCV),
    ("RISCV", "riscv32", "rp2350-hazard3", "32bit zca zcmp", "0x42 0xb8"),
    ("AArch64", "aarch64", "apple-a7", "zcz-fp-workaround", "movi v0.2d, #0"),
    ("PPC", "powerpc64le", "e500", "booke spe", "dcbt 2, 3, 4"),
    ("PPC", "powerpc64le", "e500", "booke spe", "0x00 0x1a 0x22 0x10"),
    ("PPC", "powerpc64le", "pwr8", "", "mftb 3"),
    ("BPF", "bpfel", "v1", "", "0x61 0x31 0x00 0x00 0x00 0x00 0x00 0x00"),
    ("BPF", "bpfel", "v3", "alu32", "0x61 0x31 0x00 0x00 0x00 0x00 0x00 0x00"),
]


def llvm_mc(text, triple, *options, program="llvm-mc-22"):
    """Each instruction's opcode and immediates."""
    command = [tool(program), f"--triple={triple}", "--show-inst", *options]
    command += ["--disassemble"] if text.startswith("0x") else []
    output = subprocess.check_output(command, input=text, text=True)
    dumps = output.split("<MCInst ")[1:]
    return [(re.match(r"#\d+ (\w+)", x)[1], re.findall(r"Imm:(-?\d+)", x)) for x in dumps]


def with_cpus(name, **cpus):
    features = {each: Feature() for own in cpus.values() for each in own.split()}
    processors = {cpu: Processor(0, tuple(own.split())) for cpu, own in cpus.items()}
    return structs.replace(bare_target(name), features=features, processors=processors)


def read(target, source, **options):
    batches = decode(target, source, options=DecodeOptions(**options))
    insts = [item.inst for batch in batches for item in batch.items]
    return [(i.opcode, [str(each) for each in i.operands if each.kind == "imm"]) for i in insts]


@pytest.mark.parametrize(("name", "triple", "cpu", "features", "text"), CPUS)
def test_the_cpus_own_features_count(name, triple, cpu, features, text):
    target = with_cpus(name, **{cpu: features})
    assert read(target, text, cpu=cpu) == llvm_mc(text, triple, f"--mcpu={cpu}") != []


def test_switches_and_the_codes_own_needs_come_before_the_cpu():
    target = with_cpus("RISCV", small="32bit c zca")
    assert read(target, "add a0, a0, a1", cpu="small", mattr="-zca") == [("ADD", [])]
    text = "add a0, a0, a1\nsh1add a0, a0, a1"
    assert read(target, text, cpu="small") == llvm_mc(text, "riscv32", "--mattr=+c,+zba")
    text = '.attribute arch, "rv64i2p1"\naddw a0, a0, a1'
    assert read(target, text, cpu="small") == llvm_mc(text, "riscv64")


def test_cpus_are_answered_together_where_they_read_the_same(tmp_path):
    target = with_cpus("RISCV", plain="m", short="c zca", vendor="c zca xventanacondops")
    opcodes = dict.fromkeys(("ADD", "C_ADD", "MUL", "VT_MASKC"), Shape())
    processors = {n: structs.replace(p, id=1) for n, p in target.processors.items()}
    target = structs.replace(target, opcodes=opcodes, processors=processors)
    model = schedpred.load(
        schedpred.Model(target, sched_models=[ast.SchedMachineModel("M", list(processors))])
    )

    def groups(text):
        readings, _ = split_by_reading(model, model.panel(), named_inputs([text], (), None))
        return [each.panel.cpus for each in readings]

    assert groups("mul a0, a1, a2") == [["plain", "short", "vendor"]]
    assert groups("add a0, a0, a1") == [["plain"], ["short", "vendor"]]
    assert groups("vt.maskc a0, a1, a2") == [["plain", "short"], ["vendor"]]
    assert model.decode("add a0, a0, a1", cpu="short")[0].opcode == "C_ADD"
    assert model.decode("add a0, a0, a1", cpu="plain")[0].opcode == "ADD"


@pytest.mark.parametrize(
    ("name", "text", "triples"),
    [
        # A name for -mtune alone has neither feature.
        ("RISCV", RISCV.replace("mul", "sub"), {"32bit": "riscv32", "64bit": "riscv64"}),
        ("ARM", "nop\nldr r0, =0x1234", {"noarm": "thumb", "v4t": "arm"}),
        ("PPC", "mftb 3\ndcbt 2, 3, 4", {"hard-float": "powerpc64le"}),
    ],
)
def test_each_cpu_of_llvms_targets_gets_llvm_mcs_opcodes(cli, name, text, triples):
    model = root_td(21, name)
    run = cli("eval", "--model", model, "--llvm-bin", llvm21().bin, "--json", "-e", text)
    found = {}
    for line in map(json.loads, run.stdout.splitlines()):
        found.setdefault(line["cpu"], []).append(line["opcode"])
    target = schedpred.load(model, llvm_bin=llvm21().bin).bound.target
    assert len(found) > 30, run.stderr
    program, compared = str(llvm21().bin / "llvm-mc"), set()
    for cpu, opcodes in found.items():
        if own := [triples[each] for each in triples if each in target.features_of(cpu)]:
            wanted = llvm_mc(text, own[0], f"--mcpu={cpu}", program=program)
            assert opcodes == [opcode for opcode, _ in wanted], cpu
            compared.add(tuple(opcodes))
    assert len(compared) > 1


WASM = (
    "f:\n.functype f (i64) -> ()\nlocal.get 0\nlocal.get 0\ni32.load 4\ni32.store8 0\nend_function"
)


@pytest.mark.parametrize(
    ("name", "triple", "option", "text", "wanted"),
    [
        ("WebAssembly", "wasm64", "--mattr=", WASM, "LOAD_I32_A64_S"),
        ("WebAssembly", "wasm32", "--mattr=", WASM.replace("i64", "i32"), "LOAD_I32_A32_S"),
        ("BPF", "bpfel", "--mcpu=v4", "w1 = *(u32 *)(r3 + 0)\n*(u8 *)(r1 + 2) = w2", "LDW32"),
        ("Mips", "mips64", "--mcpu=octeon", "cins $2, $4, 2, 5\ndmul $2, $3, $4", "DMUL"),
        (
            *("RISCV", "riscv64", "--mattr=+c"),
            '.attribute arch, "rv64i2p1"\n.option rvc\nadd a0, a0, a1',
            "C_ADD",
        ),
        (
            *("RISCV", "riscv32", "--mattr="),
            '.attribute arch, "rv32i2p1_zibi0p1"\nbeqi a0, 1, 8',
            "BEQI",
        ),
    ],
)
def test_an_object_has_the_opcodes_that_it_was_made_of(
    name, triple, option, text, wanted, tmp_path
):
    path = tmp_path / "a.o"
    command = [tool("llvm-mc-22"), f"--triple={triple}", option, "--filetype=obj", "-o", path]
    subprocess.run(command, input=text, text=True, check=True)
    # Several opcodes share the encodings of these.
    found, written = (
        [opcode for opcode, _ in each if not opcode.startswith(("LOCAL_", "END"))]
        for each in (read(bare_target(name), path), llvm_mc(text, triple, option))
    )
    assert found == written and wanted in found
