"""LLVM as the judge: builds programs against libLLVM, and asks it about instructions."""

import fcntl
import hashlib
import os
import re
import shutil
import subprocess
import tempfile
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple

import pytest

from schedpred.support.files import replace_file

HERE = Path(__file__).parent
TRIPLES = {
    "X86": "x86_64-linux-gnu",
    "AArch64": "aarch64-linux-gnu",
    "ARM": "armv8a-linux-gnueabihf",
    "RISCV": "riscv64-linux-gnu",
    "PPC": "powerpc64le-linux-gnu",
}
HOOKS = ("isZeroIdiom", "isDependencyBreaking", "isOptimizableRegisterMove")
# What the oracle puts in a mask before it calls a hook.
UNTOUCHED = 0x5A


def need(present, what):
    """Skip without a packaged tool. CI installs them all, so there a skip is a failure."""
    if not present:
        report = pytest.fail if os.environ.get("SCHEDPRED_REQUIRE_TOOLS") else pytest.skip
        report(f"needs {what}")
    return present


def tool(name):
    return need(shutil.which(name), name)


def llvm_tree(version):
    """The `llvm` folder of a release's sources: $SCHEDPRED_LLVM_TREES/<version>/llvm."""
    tree = Path(os.environ.get("SCHEDPRED_LLVM_TREES", "/nonexistent"), str(version), "llvm")
    if not tree.is_dir():
        pytest.skip(f"needs LLVM {version}'s sources under $SCHEDPRED_LLVM_TREES")
    return tree


def root_td(version, target):
    folder = "PowerPC" if target == "PPC" else target
    return llvm_tree(version) / "lib" / "Target" / folder / f"{target}.td"


class Said(NamedTuple):
    """libLLVM's answers for one instruction and CPU, and the plugin's."""

    hooks: dict
    masks: dict
    # None without a variant, and "unresolved" if no arm is taken or the class is unsupported.
    cost: tuple | str | None
    plugin: list
    # The number of the class that the variants lead to.
    resolved: int | None = None


class Llvm:
    def __init__(self, config):
        self.config = config

    def flags(self, *options):
        return subprocess.check_output([self.config, *options], text=True).split()

    @cached_property
    def bin(self):
        return Path(self.flags("--bindir")[0])

    @cached_property
    def include(self):
        return Path(self.flags("--includedir")[0])

    @cached_property
    def scratch(self):
        folder = Path(tempfile.gettempdir(), f"schedpred-tests-{os.getuid()}")
        folder.mkdir(mode=0o700, exist_ok=True)
        return folder

    def keep(self, text, suffix):
        """A file with this text, named after it."""
        path = self.scratch / (hashlib.sha256(text.encode()).hexdigest()[:20] + suffix)
        replace_file(path, text.encode())
        return path

    def build(self, source, *flags, compiler="g++"):
        """Compile and link C++ text, once for each content."""
        # As system headers, LLVM's own are exempt from the warnings.
        cxxflags = [flag.replace("-I", "-isystem", 1) for flag in self.flags("--cxxflags")]
        command = [tool(compiler), *cxxflags, "-fno-rtti", *flags]
        libraries = [*self.flags("--ldflags", "--libs"), f"-Wl,-rpath,{self.flags('--libdir')[0]}"]
        key = repr((command, source, self.flags("--version"))).encode()
        program = self.scratch / hashlib.sha256(key).hexdigest()[:20]
        with program.with_suffix(".lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not program.exists():
                file, draft = program.with_suffix(".cpp"), program.with_suffix(".tmp")
                file.write_text(source)
                run = subprocess.run(
                    [*command, file, "-o", draft, *libraries], capture_output=True, text=True
                )
                if run.returncode:
                    raise CompileError(run.stderr[:4000])
                draft.replace(program)
        return program

    @cached_property
    def oracle(self):
        return self.build(oracle_source("oracle.cpp"), "-DNDEBUG", "-w")

    def enums(self, target):
        """A header with the opcodes and registers that LLVM generates and does not install."""
        command = [self.oracle, TRIPLES[target], "enums", target]
        return subprocess.check_output(command, text=True)

    def ask(self, target, cpus, insts, plugin=None, ask_llvm=True, triple=None):
        """For each instruction, a dict from CPU to `Said`. All have one form."""
        command = [self.oracle, triple or TRIPLES[target], insts[0].form, ",".join(cpus)]
        run = subprocess.run(
            [*command, *([plugin] if plugin else [])],
            input="".join(f"{oracle_line(inst)}\n" for inst in insts),
            env=os.environ | ({} if ask_llvm else {"ORACLE_PLUGIN_ONLY": "1"}),
            capture_output=True,
            text=True,
        )
        lines = run.stdout.splitlines()
        assert run.returncode == 0, (run.stderr[-2000:], insts[len(lines) // len(cpus) :][:1])
        assert len(lines) == len(insts) * len(cpus)
        said = iter(map(_said, lines))
        return [{cpu: next(said) for cpu in cpus} for _ in insts]


def oracle_source(name):
    """With our headers in place, so that an edit to one rebuilds the program."""
    own_header = re.compile(r'#include "(\w+\.h)"')
    return own_header.sub(lambda found: (HERE / found[1]).read_text(), (HERE / name).read_text())


class CompileError(AssertionError):
    pass


@cache
def _said(line):
    own, _, plugin = line.partition("|")
    answers = [int(word) for word in plugin.split()]
    if not own:
        return Said({}, {}, None, answers)
    zero, zero_mask, breaking, breaking_mask, move, latency, uops = own.split()
    cost = parse_cost(latency, uops)
    hooks = dict(zip(HOOKS, (zero == "1", breaking == "1", move == "1"), strict=True))
    masks = {HOOKS[0]: int(zero_mask), HOOKS[1]: int(breaking_mask)}
    return Said(hooks, masks, cost, answers, int(uops.partition("@")[2]) if "@" in uops else None)


def parse_cost(latency, uops):
    if uops in "-!":
        return {"-": None, "!": "unresolved"}[uops]
    whole, *by_write = map(int, latency.split(","))
    return whole, int(uops.partition("@")[0]), tuple(by_write)


def oracle_line(inst):
    def word(operand):
        if operand.kind == "reg" and operand.value.startswith("%"):
            return f"v:{operand.value[1:]}:{operand.type or ''}"
        if operand.kind in ("reg", "imm"):
            return f"{operand.kind[0]}:{operand.value}"
        return "f" if operand.kind == "frame-index" else "s"

    x86_lock = ["p:16"] if "lock" in (inst.prefixes or ()) else []
    return " ".join([inst.opcode, *map(word, inst.operands), *x86_lock])


@cache
def llvm22():
    """Debian's llvm-22 and llvm-22-dev."""
    llvm = Llvm(tool("llvm-config-22"))
    need((llvm.include / "llvm/MC/MCInst.h").exists(), "llvm-22-dev")
    return llvm


@cache
def llvm21():
    """The build of LLVM 21.1.0 under $SCHEDPRED_LLVM21, which matches that release's sources."""
    config = Path(os.environ.get("SCHEDPRED_LLVM21", "/nonexistent"), "bin", "llvm-config")
    if not config.exists():
        pytest.skip("needs an LLVM 21.1.0 installation in $SCHEDPRED_LLVM21")
    return Llvm(config)
