"""What ELF files say of their own instruction set."""

import io
import re
from collections.abc import Iterator
from pathlib import Path

from elftools.elf.constants import SH_FLAGS
from elftools.elf.elffile import ELFFile
from elftools.elf.sections import AttributesSection, SymbolTableSection


def build_attributes(path: Path, tag: str) -> set[object]:
    """The values of an ARM or RISC-V build attribute, which llvm-mc never sees."""
    return {
        attribute.value
        for file in _elf_files(path)
        for section in file.iter_sections()
        if isinstance(section, AttributesSection)
        for vendor in section.iter_subsections()
        for scope in vendor.iter_subsubsections()
        for attribute in scope.iter_attributes(tag)
    }


def header_flags(path: Path) -> set[int]:
    return {file["e_flags"] for file in _elf_files(path)}


def lacks_mapping_symbols(path: Path) -> bool:
    """Whether there is code without the `$a` and `$t` that mark ARM and Thumb instructions."""
    for file in _elf_files(path):
        sections = list(file.iter_sections())
        has_code = any(s["sh_flags"] & SH_FLAGS.SHF_EXECINSTR and s["sh_size"] for s in sections)
        tables = (each for each in sections if isinstance(each, SymbolTableSection))
        names = (symbol.name for table in tables for symbol in table.iter_symbols())
        if has_code and not any(re.match(r"\$[atd](?:\.|$)", name) for name in names):
            return True
    return False


def _elf_files(path: Path) -> Iterator[ELFFile]:
    """The file itself, or the members of an archive."""
    with path.open("rb") as file:
        magic = file.read(8)
        if magic.startswith(b"\x7fELF"):
            yield ELFFile(file)
        while magic == b"!<arch>\n" and (header := file.read(60)):
            size = int(header[48:58])
            if (member := file.read(size + size % 2)).startswith(b"\x7fELF"):
                yield ELFFile(io.BytesIO(member))
