"""Running llvm-mc for a target."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, cached_property
from itertools import chain

from msgspec import Struct, structs

from schedpred.decode.batch import Decoded
from schedpred.decode.mc_output import Item, OutputReader
from schedpred.decode.names import Names
from schedpred.decode.register_numbers import register_names
from schedpred.decode.source import BadInputError, DecodeOptions
from schedpred.decode.subtargets import ANY_CPU, deciding_features, is_thumb_only
from schedpred.decode.triples import (
    ARCHITECTURES,
    DISPLACED_BY,
    THUMB_ONLY_FEATURES,
    THUMB_ONLY_TRIPLE,
    Architecture,
    is_big_endian,
    target_of,
)
from schedpred.instruction import NUMBERED_PREFIX, Operand
from schedpred.support.errors import SchedpredError, unknown_name
from schedpred.support.llvm_tools import Limits, ToolRun, find_tool
from schedpred.target.described import DescribedTarget
from schedpred.target.description import Target

_UNDECODED = re.compile(r"^<stdin>:(\d+):(\d+): warning: invalid instruction encoding", re.M)
_ADDRESSING_MODE_2 = re.compile(r"(?:(?:LD|ST)RB?T?|PL[DI]W?)(?:rs|_(?:PRE|POST)_REG)")
# The fields of ARM_AM::getAM2Opc.
_SHIFT_AND_AMOUNT, _LSL = 0xEFFF, 0x4000
# The triple gives it.
_32_BITS = "32bit"
_ENCODING = re.compile(r"encoding: \[(.*)\]")


class Disassembly(Struct):
    items: list[Decoded | BadInputError]
    # Where decoding failed: the index of a line, and of a byte in it.
    failures: list[tuple[int, int]]
    # How llvm-mc would encode each item again, if asked. A byte of a fixup is a letter.
    encodings: list[list[str]]


def limits_for(input_bytes: int) -> Limits:
    """A `.rept`, a macro or an `.include` can make llvm-mc run without end."""
    return Limits(
        memory=(512 << 20) + 100 * input_bytes,
        cpu_seconds=5 + input_bytes // 50_000,
        output=(128 << 20) + 200 * input_bytes,
    )


def architecture_of(target: Target, triple: str | None) -> Architecture:
    """Raises unless llvm-mc can be asked about the target."""
    if isinstance(target, DescribedTarget):
        raise SchedpredError(
            f"the target {target.name} is written in Python and has no encodings; give its "
            "instructions as assembly, MCInst dumps or MIR"
        )
    if target.name == "Hexagon":
        raise SchedpredError(
            "llvm-mc prints no opcode names inside Hexagon's packets, so its assembly and machine "
            "code cannot be read; give MIR, as from `llc -stop-before=hexagon-packetizer`"
        )
    known = ARCHITECTURES.get(target.name)
    if triple is None and known is None:
        raise SchedpredError(
            f"llvm-mc has no assembler for the target {target.name}; give its instructions as "
            "MCInst dumps or MIR, or name the triple of your own LLVM with --triple"
        )
    if known and triple and (owner := target_of(triple)) not in (None, target.name):
        raise SchedpredError(f"the triple {triple} is for {owner}, and the model for {target.name}")
    return known or Architecture(triple or "", "")


class LlvmMc:
    def __init__(self, target: Target, options: DecodeOptions, all_features: bool = True) -> None:
        self.target = target
        self.options = options
        self.architecture = architecture_of(target, options.triple)
        self.triple = options.triple or self.architecture.triple
        self._cpu_features = deciding_features(target, options.cpu)
        self._only_cpu_features = self._cpu_features is not None
        if not options.triple and _32_BITS in (self._cpu_features or ()):
            self.triple = self.triple.replace("64", "32", 1)
        needs_cpu = self.architecture.needs_cpu and options.cpu != ANY_CPU
        self._cpu = (needs_cpu and options.cpu) or ""
        self._all_features = all_features
        if target.name == "ARM":
            self._choose_arm_instruction_set()
        try:
            self.tool = find_tool("llvm-mc", options.llvm_bin)
        except SchedpredError as error:
            remedy = "MCInst dumps and MIR need no LLVM"
            raise SchedpredError(f"{error.problems[0].message} ({remedy})") from error
        self._reader = OutputReader(target, self.register_name, options.needs_operands)

    def _choose_arm_instruction_set(self) -> None:
        """A CPU or a triple such as thumbv7m names one, which must not be widened."""
        if self.options.thumb_only and not self.options.triple:
            self.triple = THUMB_ONLY_TRIPLE
        arch, dash, system = self.triple.partition("-")
        if self._cpu:
            # The default's version would add its features to the CPU's.
            arch = arch.removesuffix("v8a")
            arch = re.sub("^arm", "thumb", arch) if is_thumb_only(self.target, self._cpu) else arch
            self.triple = arch + dash + system
        is_widest = self._is_m_profile or re.fullmatch("(?:arm|thumb)(?:eb)?(?:v8a?)?", arch)
        self._all_features &= bool(is_widest) and not self._cpu

    @property
    def _is_m_profile(self) -> bool:
        return self.triple.replace("eb", "", 1).startswith(THUMB_ONLY_TRIPLE)

    @property
    def word_sizes(self) -> tuple[int, ...]:
        return (2, 4) if self.triple.startswith("thumb") else self.architecture.word_sizes

    @property
    def remedy(self) -> str:
        others = ", --mattr or --syntax" if self.target.name == "X86" else " or --mattr"
        return f"correct it, or set --triple{others} (read as {self.triple})"

    def in_mode(self, thumb: bool) -> "LlvmMc":
        """On ARM, the one for Thumb or for ARM code."""
        triple = re.sub(r"^(?:arm(?!64)|thumb)", "thumb" if thumb else "arm", self.triple)
        if triple == self.triple:
            return self
        options = structs.replace(self.options, triple=triple)
        if self._is_m_profile or is_thumb_only(self.target, self._cpu):
            options = structs.replace(options, triple=self.architecture.triple, cpu=None)
        return LlvmMc(self.target, options)

    def register_name(self, printed: str) -> str:
        if not printed.isdigit():
            return printed
        return self._numbering.get(int(printed), NUMBERED_PREFIX + printed)

    @cached_property
    def _numbering(self) -> dict[int, str]:
        names = map(Names(self.target).find_register, register_names(self.tool, self.triple))
        return {number: name for number, name in enumerate(names, 1) if name}

    def subtarget(self, disassembling: bool) -> list[str]:
        """The options for features and CPU, which llvm-objdump takes too."""
        architecture = self.architecture
        pattern = architecture.assembler_features
        if disassembling:
            pattern = architecture.disassembler_features
        pattern = THUMB_ONLY_FEATURES if self._is_m_profile else pattern
        wanted: list[str] = []
        if pattern and self._all_features:
            listed = known_features(self.tool, self.triple)
            wanted = list(filter(re.compile(pattern).fullmatch, listed))
            wanted = ["all"] if "all" in listed else wanted
        elif self.target.name == "ARM" and self._cpu in self.target.processors:
            # llvm-mc only warns of a CPU that it does not know, such as a downstream one.
            listed = known_features(self.tool, self.triple)
            wanted = sorted(self.target.features_of(self._cpu).intersection(listed))
        features = [f"+{name}" for name in wanted]
        features += self._switches_of_cpu(() if disassembling else wanted)
        features += map(self._feature, self.options.switches)
        values = {"--mattr": ",".join(features), "--mcpu": self._cpu or architecture.widest_cpu}
        return [f"{option}={value}" for option, value in values.items() if value]

    def _switches_of_cpu(self, defaults: Sequence[str]) -> list[str]:
        """Give the deciding features that the CPU has, and take those `defaults` that it lacks."""
        own = self._cpu_features or frozenset()
        decides = re.compile(self.architecture.cpu_features).fullmatch
        lacking = [name for name in defaults if decides(name) and name not in own]
        lacking = lacking if self._only_cpu_features else []
        if displaced := {DISPLACED_BY[name] for name in own if name in DISPLACED_BY}:
            lacking += sorted(displaced - self.target.features_of(self.options.cpu or ""))
        listed = known_features(self.tool, self.triple) if own else ()
        added = sorted(own.intersection(listed) - {_32_BITS})
        return [*(f"-{name}" for name in lacking), *(f"+{name}" for name in added)]

    def allow_more_features(self) -> bool:
        """For code that uses a default extension which the CPU lacks. False if none is left."""
        before = self.subtarget(disassembling=False)
        self._only_cpu_features = False
        return self.subtarget(disassembling=False) != before

    def _feature(self, spelling: str) -> str:
        # llvm-mc only warns of a feature that it does not know.
        name, listed = spelling.lstrip("+-"), known_features(self.tool, self.triple)
        if name not in listed:
            raise SchedpredError(unknown_name("feature", name, listed, f"of {self.triple}"))
        return spelling if spelling != name else f"+{name}"

    def command(self, *arguments: str) -> list[str]:
        return [self.tool, f"--triple={self.triple}", *arguments]

    def run(self, text: Iterable[str], *arguments: str, included_bytes: int = 0) -> ToolRun:
        script = "".join(text)
        return ToolRun(self.command(*arguments), [script], limits_for(len(script) + included_bytes))

    def scan(self, output: Iterable[str], repeats: bool) -> Iterator[Item]:
        return chain.from_iterable(self._reader.read(output, repeats))

    def disassemble(
        self, lines: Sequence[bytes], atomic: bool, encodings: bool = False
    ) -> Disassembly:
        """If `atomic`, each line is one of llvm-mc's atomic blocks: no instruction spans two."""
        spelled = ("]\n[" if atomic else "\n_").join([line.hex(" ") for line in lines])
        text = "[0x" + spelled.replace(" ", " 0x").replace("[", "[0x").replace("_", " 0x") + "]\n"
        arguments = ["--disassemble", "--show-inst", *self.subtarget(disassembling=True)]
        arguments += ["--show-encoding"] if encodings else []
        result = Disassembly([], [], [])
        with self.run([text], *arguments) as run:
            for item in self.scan(run.output(), repeats=not atomic):
                if not isinstance(item, str):
                    result.items.append(item)
                elif encodings and (found := _ENCODING.search(item)):
                    result.encodings.append(found[1].split(","))
            result.failures = [
                (int(line) - 1, (int(column) - 2) // len("0x00 "))
                for line, column in _UNDECODED.findall(run.diagnostics())
            ]
            if run.failed and not result.failures:
                raise run.failure()
        if self.target.name == "ARM":
            result.items = list(map(_without_zero_shift, result.items))
        elif self.triple.startswith("wasm64"):
            result.items = list(map(self._with_64_bit_address, result.items))
        return result

    def _with_64_bit_address(self, item: Decoded | BadInputError) -> Decoded | BadInputError:
        """The two opcodes share an encoding, and LLVM's disassembler always gives wasm32's."""
        if isinstance(item, BadInputError):
            return item
        opcode = item.inst.opcode.replace("_A32", "_A64")
        if opcode not in self.target.opcodes:
            return item
        return Decoded(structs.replace(item.inst, opcode=opcode), item.spelling)

    def disassemble_each(self, encodings: Sequence[str]) -> list[Decoded | BadInputError | None]:
        """One instruction for each encoding as llvm-objdump prints it; None where there is none."""
        is_x86 = self.target.name == "X86"
        codes = list(map(bytes.fromhex if is_x86 else self.in_memory_order, encodings))
        result = self.disassemble(codes, atomic=True) if codes else Disassembly([], [], [])
        failed = {line for line, byte in result.failures if byte == 0}
        if len(result.items) == len(codes) and not result.failures:
            return list(result.items)
        if len(result.items) == len(codes) - len(result.failures) == len(codes) - len(failed):
            items = iter(result.items)
            return [None if line in failed else next(items) for line in range(len(codes))]
        # One of them is not exactly one instruction.
        if len(codes) == 1:
            return [None]
        half = len(codes) // 2
        return self.disassemble_each(encodings[:half]) + self.disassemble_each(encodings[half:])

    def in_memory_order(self, spelling: str) -> bytes:
        if spelling[2:3] == " " or is_big_endian(self.triple):
            return bytes.fromhex(spelling)
        return b"".join(bytes.fromhex(word)[::-1] for word in spelling.split())


def _without_zero_shift(item: Decoded | BadInputError) -> Decoded | BadInputError:
    """Codegen and the assembler give `ldr r0, [r1, r2]` no shift; the disassembler, `lsl #0`."""
    if isinstance(item, BadInputError) or not _ADDRESSING_MODE_2.fullmatch(item.inst.opcode):
        return item
    operands = tuple(
        Operand("imm", each.value ^ _LSL)
        if isinstance(each.value, int) and each.value & _SHIFT_AND_AMOUNT == _LSL
        else each
        for each in item.inst.operands
    )
    return Decoded(structs.replace(item.inst, operands=operands), item.spelling)


@cache
def known_features(tool: str, triple: str) -> tuple[str, ...]:
    with ToolRun([tool, f"--triple={triple}", "--mattr=help"]) as run:
        listing = "".join(run.output()) + run.diagnostics()
        if run.failed:
            raise run.failure()
    return tuple(re.findall(r"^  (\S+) +- ", listing.partition("Available features")[2], re.M))
