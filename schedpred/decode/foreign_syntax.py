"""Assembly that llvm-mc cannot parse, rewritten line for line into assembly that it can."""

import re
from collections.abc import Container


def _nested(opening: str, closing: str) -> str:
    pattern = "(?!)"
    for _ in range(12):
        pattern = rf"{opening}(?:[^{opening}{closing}\n]++|{pattern})*+{closing}"
    return pattern


_PARENTHESES, _ANGLES = _nested(r"\(", r"\)"), _nested("<", ">")
_OPERATOR = r"operator(?:\(\)|\[\]|[-+*/%^&|~!=<>]+| \w+(?:\[\])?)"
_PART = rf"(?:{_OPERATOR}|~?[A-Za-z_][\w$]*+|\(anonymous namespace\)|\{{lambda.*?#\d+\}})"
_SUFFIX = rf"(?:\[abi:\w+\]|{_ANGLES}|{_PARENTHESES}(?: const\b)?| [\[(]clone [.\w]+[\])])*+"
_SPECIAL = (
    r"(?:(?:(?:construction )?vtable|VTT|typeinfo(?: name)?|guard variable|TLS \w+ function"
    r"|reference temporary(?: #\d+)?) for |(?:non-virtual|virtual|covariant return) thunk to )?"
)
_DEMANGLED = rf"(?<![\w%.@]){_SPECIAL}{_PART}{_SUFFIX}(?:::{_PART}{_SUFFIX})*+"
# `table(rax)` is a mistake, and `square(int)` a function.
_SURELY_CXX = (
    r"::|<| for | to |\[abi:|\(\)|[*&][,)]"
    r"|\((?:int|long|short|char|bool|float|double|unsigned|signed|void)\b"
)
_LABEL = r'([^\s#;/@."](?:[^"#;]|#\d+\})*?):\s*(?:(?:#|//|;|@).*)?'
# Not an instruction with a stray colon.
_SURELY_A_NAME = r"^\S+$|::| for |\boperator|^[\w\[\]:]+\(.*\)|\w<.*>(?:\(|$)"
_TARGET = (
    r"(\s*(?:callq?|calll|j[a-z]{1,4}|bl?x?(?:\.\w+)?|tail)\s+)"
    r"(?![*\[]|\w+ (?:ptr|PTR) )([^%\n]*?(?:\(.*\)|>|::\w+)(?: const)?(?: \[clone .*\])?)"
    r"((?:@\w+)?\s*(?:(?:#|//|;|@) .*)?)"
)
# `jne 114e <square+0x25>`, as disassemblers print it.
_ADDRESS_AND_SYMBOL = r"(?<=[\s,])#?(?!(?<=r\s)a[0-7] <)(?:0x)?[0-9a-f]+ <(.*)>"
_ADDRESS = r"\s*(?:0x)?\d[0-9a-f]*:\s"
_X86_FROM_BINUTILS = [
    # These prefixes change no MCInst, and llvm-mc either refuses them or makes them instructions.
    (r"^\s*(?:(?:data16|addr32|bnd|rex64|rex(?:\.[WRXB]+)?)\s+)+(?=[a-z])", ""),
    (r"^\s*([cdes]s)\s+(nop[wl]?\s+(?:\w+ PTR )?)(?=\[)", r"\2\1:"),
    (r"^\s*([cdes]s)\s+(nop[wl]?\s+)", r"\2%\1:"),
    (r"^\s*xchg\s+%?ax,\s*%?ax\s*$", "nop"),
    (r"^(\s*j[a-z]+),p[nt]\b", r"\1"),
]
_XCOFF_DIRECTIVES = (
    "file|csect|rename|machine|vbyte|byte|string|tc|toc|extern|lglobl|globl|weak|l?comm|ref|dwsect"
    "|info|except"
)


def label_in(line: str) -> str | None:
    """The name on a line such as `square(int):`."""
    found = re.fullmatch(_LABEL, line)
    return found[1] if found and re.search(_SURELY_A_NAME, found[1]) else None


def without_addresses(line: str) -> str:
    """A line of a disassembly, with a symbol in place of the address that it refers to."""
    code = re.split(r"\s(?:#|//|@|;)\s", line, maxsplit=1)[0]
    code = re.sub(_ADDRESS_AND_SYMBOL, lambda found: as_symbol(found[1]), code)
    code = re.sub(
        r"^(\s*(?!ret)[\w.]+\s+|[^<]*,\s*)<(.*)>\s*$", lambda m: m[1] + as_symbol(m[2]), code
    )
    # On RISC-V, `jalr ra <f>` has only a remark.
    return re.sub(r"\s<.*>\s*$", "", code)


def from_binutils(line: str) -> str:
    for pattern, spelling in _X86_FROM_BINUTILS:
        line = re.sub(pattern, spelling, line)
    return line


def repaired(line: str, labels: Container[str | None]) -> str:
    """For a line that llvm-mc has refused: makes symbols of C++ names and addresses."""
    if len(line) > 20_000:
        return line
    if address := re.match(_ADDRESS, line):
        line = line[address.end() :]
    if re.search(_ADDRESS_AND_SYMBOL, line):
        return without_addresses(line)
    if label_in(line) or re.match(r"[^\s=][^=]*(?:::| for )[^=]* = ", line):
        return ""
    if '"' in line:
        return line
    if found := re.fullmatch(_TARGET, line):
        name = found[2]
        if name in labels or not re.fullmatch(r"\w+\((?:[re]?[a-ds][xip]|r?\d+)\)", name):
            return found[1] + as_symbol(name) + found[3]
    if not (head := re.match(r"\s*(?:lock\s+)?\S+\s", line)):
        return line

    def quote(found: re.Match[str]) -> str:
        # In `Foo::bar(%rip)` and `%lo(Foo::bar)(a0)`, the last parentheses are not the name's.
        name = found[0].partition("(%")[0]
        is_name = re.search(_SURELY_CXX, name) or ("(" in name and name in labels)
        return as_symbol(name) + found[0][len(name) :] if is_name else found[0]

    return head[0] + re.sub(_DEMANGLED, quote, line[head.end() :])


def as_symbol(name: str) -> str:
    """Not every target's parser takes a name in quotes."""
    return "_" + re.sub(r"\W+", "_", name, flags=re.ASCII).strip("_")


def from_xcoff(text: str) -> str:
    """llvm-mc has no parser for AIX's directives, but its instructions are those of ELF."""
    text = re.sub(rf"(?m)^[ \t]*\.(?:{_XCOFF_DIRECTIVES})(?![\w.:]).*", "", text)
    return re.sub(r"@u\b", "@ha", re.sub(r"(?<=[\w.])\[[A-Z]{2}0?\]", "", text))
