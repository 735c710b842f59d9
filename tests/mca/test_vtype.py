"""RISC-V's vector type selects a pseudo's class, alike in `mca`, `eval` and the API."""

import json
import re
import subprocess
from pathlib import Path

import pytest
from msgspec import structs

from schedpred import load
from schedpred.decode import format_inst
from schedpred.support.errors import SchedpredError
from support.libllvm import llvm21, root_td
from support.mca import assert_same, ours

VECTOR = Path(__file__).parents[1] / "data" / "toy" / "Vector.td"
CPU = "not-in-llvm-yet"
ADD, DIV = "vadd.vv v8, v8, v8", "vdiv.vv v8, v8, v8"
M1 = "vsetvli zero, a0, e32, m1, tu, mu"
M4 = "# LLVM-MCA-RISCV-LMUL M4"
# Each with the latencies of its vector instructions.
LISTINGS = [
    ([ADD, M1, ADD, "vsetivli zero, 4, e8, m4, ta, ma", ADD], [99, 2, 8]),
    ([M1, DIV, "vsetvli zero, a0, e8, m1, tu, mu", DIV], [32, 10]),
    ([M1, "vsetvl zero, a0, a1", ADD, f"{ADD}, v0.t"], [2, 2]),
    (["vsetvli zero, a0, e8, m2, tu, mu", ADD], [99]),
    ([M4, ADD, "# LLVM-MCA-RISCV-LMUL M1", DIV, "# LLVM-MCA-RISCV-SEW E8", DIV], [8, 99, 10]),
    ([M1, f"{ADD} {M4}", ADD], [2, 8]),
    ([M1, "", M4, ADD], [8]),
    # The assembler has read the comment before it hands the vsetvli on.
    ([M1, M4, ADD], [2]),
    ([f"{M1} {M4}", ADD], [2]),
    # The element width gives the LMUL, and the variants read the real instruction's operands.
    ([M1, "vlse8.v v1, (a0), a1", "vlse8.v v1, (a0), zero"], [19, 19]),
    (
        ["vsetvli zero, a0, e8, m1, tu, mu", "vlse8.v v1, (a0), a1", "vlse8.v v1, (a0), zero"],
        [70, 11],
    ),
]


def write(folder, lines):
    (folder / "a.s").write_text("".join(f"{line}\n" for line in lines))
    return folder / "a.s"


def report_on(llvm, path, *flags):
    subtarget = ["-mtriple=riscv64", f"-mcpu={CPU}"]
    return ours(VECTOR, llvm.bin, [*subtarget, "-instruction-tables", *flags, path])


def latencies_in(report):
    return [int(each) for each in re.findall(r"^ 1 +(\d+) .* v(?!set)\S+\t", report, re.M)]


@pytest.mark.parametrize("lines, latencies", LISTINGS)
def test_mca(llvm, tmp_path, lines, latencies):
    outcome = report_on(llvm, write(tmp_path, lines))
    assert (latencies_in(outcome.report), outcome.messages) == (latencies, "")


@pytest.mark.parametrize("lines, latencies", LISTINGS)
def test_the_api_on_a_file_and_on_a_list(llvm, tmp_path, lines, latencies):
    cpu = load(VECTOR, llvm_bin=llvm.bin).cpu(CPU)
    for code in (write(tmp_path, lines), lines):
        found = [each.resolution.latency for each in cpu.verdicts(code)]
        assert [each for each in found if each != 1] == latencies


def test_eval_on_machine_code_starts_each_function_afresh(llvm, cli, tmp_path):
    path = write(tmp_path, ["f:", M1, ADD, "g:", ADD])
    command = [llvm.bin / "llvm-mc", "-triple=riscv64", "-mattr=+v", "-filetype=obj", path]
    subprocess.run([*command, "-o", tmp_path / "a.o"], check=True)
    run = cli("eval", "-m", VECTOR, "--cpu", CPU, "--json", "a.o")
    found = [(each["pseudo"], each["latency"]) for each in map(json.loads, run.stdout.splitlines())]
    assert found == [(None, 1), ("PseudoVADD_VV_M1", 2), (None, 99)]


def test_a_dump_keeps_the_pseudo(llvm):
    model = load(VECTOR, llvm_bin=llvm.bin)
    inst = structs.replace(model.decode(f"{M1}\n{ADD}")[1], prefixes=None)
    assert inst.pseudo and model.decode(format_inst(inst)) == [inst]
    with pytest.raises(SchedpredError, match="PseudoVADD_VV_M1 is no vector pseudo of VDIV_VV"):
        model.decode(structs.replace(inst, opcode="VDIV_VV"))


def test_check_reads_a_pseudos_variant_on_the_real_operands(llvm, cli):
    run = cli("check", "-m", VECTOR, "--format", "json")
    (found,) = (each for each in json.loads(run.stdout)["findings"] if each["rule"] == "dead-arm")
    assert (found["forms"], found["opcodes"]) == (["mc"], ["VLSE8_V"])
    assert "Strided" in found["records"] and "Splat" not in found["records"]


def diff_with(cli, folder, old, new):
    (folder / "New.td").write_text(VECTOR.read_text().replace(old, new))
    run = cli("diff", VECTOR, "New.td", "--format", "json")
    assert run.returncode == 1
    return json.loads(run.stdout)


def test_diff_reads_a_pseudos_variant_on_the_real_operands(llvm, cli, tmp_path):
    (change,) = diff_with(cli, tmp_path, "[Takes3]", "[Takes2]")["changes"]
    assert change["forms"] == ["mi"]
    (change,) = diff_with(cli, tmp_path, "[Takes11]", "[Takes10]")["changes"]
    (inst,) = load(VECTOR, llvm_bin=llvm.bin).decode(change["example"]["text"])
    assert (inst.opcode, inst.pseudo) == ("VLSE8_V", "PseudoVLSE8_V_M1")
    assert (change["old"]["latency"], change["new"]["latency"]) == (11, 10)


def test_diff_notices_a_pseudo_for_another_lmul(llvm, cli, tmp_path):
    (entry,) = diff_with(cli, tmp_path, "Pseudo<VADD_VV, 2>", "Pseudo<VADD_VV, 1>")["not_compared"]
    assert entry["opcodes"] == ["VADD_VV"]


def test_an_instruction_without_operands_or_a_class_is_skipped(llvm, tmp_path):
    path = write(tmp_path, ["fence.tso", ADD])
    outcome = report_on(llvm, path, "-skip-unsupported-instructions=lack-sched")
    assert latencies_in(outcome.report) == [99] and "fence" not in outcome.report
    assert "note: instruction: \tfence.tso" in outcome.messages


def test_disable_im_keeps_the_worst_case(llvm, tmp_path):
    assert latencies_in(report_on(llvm, write(tmp_path, [M1, ADD]), "-disable-im").report) == [99]


def test_a_bad_comment_is_an_error(llvm, tmp_path):
    outcome = report_on(llvm, write(tmp_path, [ADD, "# LLVM-MCA-RISCV-LMUL M3"]))
    with pytest.raises(SchedpredError, match=r"a.s:2: error: LLVM-MCA-RISCV-LMUL takes one of M1"):
        load(VECTOR, llvm_bin=llvm.bin).decode(tmp_path / "a.s")
    assert outcome.status == 1
    assert (
        "a.s:2:2: error: Failed to create RISCV-LMUL instrument with data: M3" in outcome.messages
    )


@pytest.mark.parametrize("lines", [lines for lines, _ in LISTINGS])
def test_llvm_mca_agrees_on_a_real_model(tmp_path, lines):
    flags = ["-mtriple=riscv64", "-mcpu=sifive-x280", "-instruction-tables=full"]
    assert_same(root_td(21, "RISCV"), llvm21().bin, [*flags, write(tmp_path, lines)])
