"""Disassembly and Compiler Explorer's output, as people paste them."""

import re
import subprocess

import pytest

from support.libllvm import tool
from support.reading import as_people_save, compile_sample, insts, located, refusal, shown

pytestmark = pytest.mark.usefixtures("llvm")

PERF_STDIO = """\
 Percent |\tSource code & Disassembly of a.out for cpu-clock (152 samples, percent: local period)
------------------------------------------------------------------------------------------------
         :
         : 3    Disassembly of section .text:
         : 5    0000000000001129 <square(int)>:
         : 6    square(int):
         : 1    int square(int x) { add(x); }
    0.00 :   1129:   lock addl $0x1,0x2ee3(%rip)        # 4014 <g>
   69.74 :   1155:   xor    %rsi,%rcx
   30.26 :   1162:   jne    114e <square(int)+0x25>
    0.00 :   1168:   ret
"""
PERF_STDIO2 = """\
Samples: 157  of event 'cpu-clock', 4000 Hz, Event count (approx.): 39250000
square() /tmp/a.out
Percent
            Disassembly of section .text:

            0000000000001129 <square(int)>:
            square(int):
            int square(int x) { add(x); }
              lock   addl   $0x1,g
 69.74  25:   xor    %rsi,%rcx
            ↑ jne    25
            ← ret
"""
PERF_BROWSER = """\
Percent│    square(int):
       │      lock   addl   $0x1,g
 69.74 │25:┌─→xor    %rsi,%rcx
 30.26 │   └──jne    25 <square+0x25>
       │    ← ret
"""
GDB = """\
(gdb) disassemble /s square
Dump of assembler code for function square(int):
l.cpp:
2\tint square(int x) { add(x); }
   0x0000000000001129 <+0>:\tlock addl $0x1,0x2ee3(%rip)        # 0x4014 <g>
=> 0x0000000000001155 <+44>:\txor    %rsi,%rcx
   0x0000000000001162 <+57>:\tjne    0x114e <square(int)+37>
   0x0000000000001168 <+63>:\tret
End of assembler dump.
"""
LLDB = """\
a.out`square:
    0x100003f70 <+0>:  lock
    0x100003f71 <+1>:  addl   $0x1, 0x2ee3(%rip)
->  0x100003f78 <+8>:  xorq   %rsi, %rcx
    0x100003f7b <+11>: jne    0x100003f78               ; <+8> at l.cpp:2
    0x100003f7d <+13>: retq
"""
GDB_EXAMINE = """\
   0x1129 <f>:\tlock add DWORD PTR [rip+0x2ee3],0x1
   0x1155 <f+44>:\txor    rcx,rsi
   0x1162:\tjne    0x114e
   0x1168:\tret
"""
BARE = """\
    1129:\tlock addl $0x1,0x2ee3(%rip)        # 4014 <g>
    115b:\txor    %rsi,%rcx
    1162:\tjne    114e <square(int)+0x25>
    1168:\tret
"""
EXPLORER = """\
square(int):
        lock add        DWORD PTR Counter<int>::total[rip], 1
.L3:
        xor     rcx, rsi
        jne     int twice<int>(int) [clone .cold]
        ret
"""
TEXTS = [PERF_STDIO, PERF_STDIO2, PERF_BROWSER, GDB, LLDB, GDB_EXAMINE, BARE, EXPLORER]


@pytest.mark.parametrize("text", TEXTS, ids=range(len(TEXTS)))
def test_pasted_text(text):
    found = located(text)
    assert [inst.opcode for _, inst in found] == ["ADD32mi8", "XOR64rr", "JCC_1", "RET64"]
    lines = text.split("\n")
    words = ("lock", "xor", "jne", "ret")
    assert all(word in lines[at - 1] for word, (at, _) in zip(words, found, strict=True))
    add, xor, jump, _ = (inst for _, inst in found)
    assert (add.prefixes, add.operands[0].value) == ({"lock"}, "RIP")
    assert (str(xor), jump.operands[0].kind) == ("XOR64rr RCX, RCX, RSI", "expr")
    coloured = text if text in (BARE, EXPLORER) else re.sub("xor|jne", "\x1b[33m\\g<0>\x1b[m", text)
    for other in [coloured, *as_people_save(text).values()]:
        assert insts(other) == [inst for _, inst in found]


def printed(*command):
    return subprocess.check_output([tool(command[0]), *command[1:]], text=True)


@pytest.mark.parametrize(
    ("name", "flags", "command"),
    [
        ("X86", [], ["objdump", "-drS"]),
        ("X86", ["-m32"], ["objdump", "-d", "-Mintel"]),
        ("X86", [], ["objdump", "-d", "--visualize-jumps"]),
        ("X86", [], ["objdump", "-d", "--no-addresses"]),
        *((name, [], ["llvm-objdump-22", "-drl"]) for name in ("X86", "AArch64", "ARM", "RISCV")),
        ("ARM", ["-mthumb"], ["llvm-objdump-22", "-d", "--mattr=+fp-armv8"]),
        ("PPC", ["--target=powerpc64-linux-gnu"], ["llvm-objdump-22", "-d"]),
    ],
)
def test_a_listing_with_bytes_reads_as_its_object(name, flags, command, tmp_path):
    path = compile_sample(name, tmp_path / "a.o", "-c", "-g", *flags)
    (listing := tmp_path / "a.s").write_text(printed(*command, path))
    assert insts(listing, name) == insts(path, name)
    assert len(insts(path, name)) > 150


@pytest.mark.parametrize(
    ("name", "command"),
    [
        ("X86", ["objdump", "-d"]),
        ("X86", ["objdump", "-d", "-Mintel"]),
        ("X86", ["objdump", "-d", "--prefix-addresses"]),
        ("X86", ["objdump", "-d", "--no-addresses"]),
        ("X86", ["llvm-objdump-22", "-d", "--no-leading-addr"]),
        *((name, ["llvm-objdump-22", "-d"]) for name in ("X86", "AArch64", "ARM", "RISCV", "PPC")),
    ],
)
def test_a_listing_without_bytes_has_as_many_instructions(name, command, tmp_path):
    path = compile_sample(name, tmp_path / "a.o", "-c")
    found = insts(printed(*command, "--no-show-raw-insn", path), name)
    assert len(found) == len(insts(path, name)) > 150


def test_gdb_with_bytes(tmp_path):
    path = compile_sample("X86", tmp_path / "a.o", "-c")
    text = printed("gdb", "-batch", "-nx", "-ex", "disassemble /r atomics", path)
    assert "\tf0 0f c1 " in text
    assert [inst.opcode for inst in insts(text) if inst.prefixes == {"lock"}] == ["XADD32rm"]


@pytest.mark.parametrize("name", ["X86", "AArch64", "ARM", "RISCV"])
def test_demangled_names(name, tmp_path):
    (source := tmp_path / "a.cpp").write_text(
        """
        namespace n { template <class T> struct V { static T g; virtual T f(T *) const;
          bool operator<(const V &) const; V(); ~V(); }; }
        template <class T> T twice(T, void (*)(T));
        template <class T> n::V<T>::V() {}
        namespace { int hidden; }
        int square(int x) {
          static int once = twice(x, (void (*)(int))0);
          n::V<long> v;
          auto f = [](int y) __attribute__((noinline)) { return y + hidden++; };
          return v.f(&n::V<long>::g) + (v < v) + once + f(x);
        }
        """
    )
    flags = ["-S", "-fno-exceptions", *(["-masm=intel"] if name == "X86" else [])]
    text = compile_sample(name, tmp_path / "a.s", *flags, source=source).read_text()
    lines = [line for line in text.split("\n") if not re.match(r"\s+\.", line)]
    demangled = subprocess.check_output([tool("c++filt")], input="\n".join(lines), text=True)
    assert "square(int):" in demangled
    opcodes = [inst.opcode for inst in insts(demangled, name)]
    assert opcodes == [inst.opcode for inst in insts("\n".join(lines), name)]


def test_a_mistake_is_not_taken_for_a_name():
    assert "error: " in refusal("movl table(rax), %eax", syntax="att")
    for stray in ("xor %eax, %eax:", "jmp foo:", "mov (%rax), %eax:", "mov table(%rip), %eax:"):
        assert f"in `{stray}`" in refusal(stray)
    assert "in `frob Foo::bar`" in refusal("f(int):\nfrob Foo::bar")
    assert shown("1: nop\n2: jmp 1b\nadd: ret")[2] == "3: RET64"
