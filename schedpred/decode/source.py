"""An input as its reader sees it, and the errors found in it."""

import io
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import IO, Literal, NoReturn

from msgspec import Struct

from schedpred.decode.batch import BATCH_SIZE, Batch, Decoded
from schedpred.support.errors import Location, Problem, SchedpredError

BLOCK_SIZE = 1 << 18
MAX_LINE = 1 << 22
MAX_PROBLEMS = 20

# ELF, archives, Mach-O and its universal files, PE, COFF for x86 and ARM, XCOFF and WebAssembly.
_MAGIC = re.compile(
    rb"\x7fELF|!<(?:arch|thin)>\n|[\xce\xcf]\xfa\xed\xfe|\xca\xfe\xba\xbe|MZ[\x78\x90]\0"
    rb"|(?:\x64[\x86\xaa]|\x41\xa6|[\x4c\xc4]\x01).\0|\x01[\xdf\xf7]\0|\0asm",
    re.DOTALL,
)


class DecodeOptions(Struct, frozen=True, kw_only=True):
    """What LLVM's programs are told. Dumps and MIR need none of it."""

    triple: str | None = None
    # Added to the default features, as in "+c,-v".
    mattr: str = ""
    # Of x86 assembly. None tells it from the text.
    syntax: Literal["att", "intel"] | None = None
    # For the targets where the CPU decides what an input is read as, such as ARM and RISC-V.
    cpu: str | None = None
    # On ARM, for several CPUs that all lack the ARM instruction set.
    thumb_only: bool = False
    llvm_bin: str | os.PathLike[str] | None = None
    # In MIR, mark where basic blocks start and count the uses of virtual registers.
    for_fusions: bool = False
    # llvm-mca counts the `lock` of `lock; incl (%rdi)` as an instruction of its own.
    join_prefixes: bool = True
    # For a caller that only counts. An MCInst whose opcode fails this may be replaced by
    # another of that opcode, which saves most of the time.
    needs_operands: Callable[[str], bool] | None = None

    @property
    def switches(self) -> list[str]:
        return self.mattr.replace(",", " ").split()


class BadInputError(Exception):
    """An error in a piece of text whose place the caller knows."""


def quoted(text: str) -> str:
    text = " ".join(text[:1000].split())
    return f"`{text if len(text) <= 120 else text[:117] + '...'}`"


class Source:
    """Can be read once. `path` is set if other programs can open it too."""

    def __init__(self, name: str, stream: IO[bytes], path: Path | None = None) -> None:
        self.name = name.encode(errors="replace").decode()
        self.path = path
        self.stream = stream
        self.head = self._block()
        self._problems: list[Problem] = []

    def _block(self) -> bytes:
        return self.stream.read(BLOCK_SIZE) + self.stream.readline(MAX_LINE)

    @cached_property
    def opening(self) -> str:
        """The first text, to tell formats apart."""
        return _text(self.head[:BLOCK_SIZE])

    @property
    def is_binary(self) -> bool:
        return bool(_MAGIC.match(self.head))

    def with_text(self, text: str) -> "Source":
        """This input, rewritten line for line."""
        return Source(self.name, io.BytesIO(text.encode()), self.path)

    def blocks(self) -> Iterator[str]:
        """Some thousands of lines at a time, without the end of the last."""
        block, count = self.head, 0
        while block:
            if b"\0" in block:
                self.refuse(
                    count + block.count(b"\n", 0, block.index(b"\0")) + 1,
                    "this is neither UTF-8 text nor an object file; save text as UTF-8, and give "
                    "raw machine code as hex",
                )
            text = _text(block).removesuffix("\n")
            count += text.count("\n") + 1
            if len(block) - block.rfind(b"\n") > MAX_LINE:
                self.refuse(count, f"the line is longer than {MAX_LINE >> 20} MiB; split it")
            yield text
            block = self._block()

    def lines(self) -> Iterator[str]:
        return chain.from_iterable(block.split("\n") for block in self.blocks())

    def batches(self, found: Iterable[tuple[int, Decoded]]) -> Iterator[Batch]:
        """Group instructions by the thousand. After an error, read on only to find more."""
        size = self.path.stat().st_size if self.path else 0
        places: list[int] = []
        items: list[Decoded] = []
        for place, item in found:
            if not self._problems:
                places.append(place)
                items.append(item)
                if len(items) == BATCH_SIZE:
                    fraction = self.stream.tell() / size if size else None
                    yield Batch(self.name, places, items, fraction_read=fraction)
                    places, items = [], []
        self.check()
        if items:
            yield Batch(self.name, places, items)

    def report(self, line: int, message: str, *notes: Problem) -> None:
        """Record an error, so that one run shows several."""
        self._problems.append(Problem(message, Location(self.name, line), notes))
        if len(self._problems) == MAX_PROBLEMS:
            raise SchedpredError(*self._problems, f"stopped after {MAX_PROBLEMS} errors")

    def refuse(self, line: int, message: str) -> NoReturn:
        raise SchedpredError(*self._problems, Problem(message, Location(self.name, line)))

    def check(self) -> None:
        if self._problems:
            raise SchedpredError(*self._problems)


def _text(block: bytes) -> str:
    text = block.decode("utf-8-sig", errors="replace")
    return io.StringIO(text, newline=None).read() if "\r" in text else text


@contextmanager
def open_source(source: os.PathLike[str] | str | bytes, name: str) -> Iterator[Source]:
    if isinstance(source, str | bytes):
        content = source.encode(errors="replace") if isinstance(source, str) else source
        yield Source(name, io.BytesIO(content))
    elif (path := Path(source)) == Path("-"):
        yield Source("<stdin>", sys.stdin.buffer)
    else:
        try:
            stream = path.open("rb")
        except OSError as error:
            problem = Problem(f"cannot read: {error.strerror}", Location(str(path)))
            raise SchedpredError(problem) from error
        with stream:
            yield Source(str(path), stream, path if path.is_file() else None)


def rereadable(path: Path, name: str) -> Path | bytes:
    """A pipe gives its content only once."""
    if path != Path("-") and path.is_file():
        return path
    with open_source(path, name) as pipe:
        return pipe.head + pipe.stream.read()
