"""`eval` on ARM, where the CPU decides the instruction set."""

import json

from support.libllvm import root_td


def test_each_cpu_reads_its_own_instruction_set(cli, llvm):
    def opcodes(*arguments, **options):
        run = cli("eval", "-m", root_td(21, "ARM"), "--json", *arguments, **options)
        rows = map(json.loads, run.stdout.splitlines())
        return run.returncode, {row["cpu"]: row["opcode"] for row in rows}, run.stderr

    add, cpus = "add r0, r1, r2, lsl #2", ["--cpu", "cortex-m85", "--cpu", "cortex-a57"]
    assert opcodes(*cpus[:2], "-e", add) == (0, {"cortex-m85": "t2ADDrs"}, "")
    assert opcodes(*cpus, input=add) == (0, {"cortex-a57": "ADDrsi", "cortex-m85": "t2ADDrs"}, "")
    assert set(opcodes(*cpus, "-e", f".thumb\n{add}")[1].values()) == {"t2ADDrs"}
    both = opcodes("--cpu", "cortex-m7", *cpus[:2], "-e", "sdiv r0, r1, r2")[1]
    assert both == {"cortex-m7": "t2SDIV", "cortex-m85": "t2SDIV"}
    arm_only = "ldr r0, [r1, -r2]"
    assert opcodes(*cpus, "-e", arm_only)[0] == 2
    status, found, notes = opcodes("-e", arm_only)
    assert (status, found["cortex-a57"], "cortex-m85" in found) == (0, "LDRrs", False)
    assert "note: no answers for" in notes
