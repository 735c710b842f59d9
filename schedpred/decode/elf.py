"""What ELF files say of their own instruction set."""

import io
from collections.abc import Iterator
from pathlib import Path

from elftools.elf.elffile import ELFFile
from elftools.elf.sections import AttributesSection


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
