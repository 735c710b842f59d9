"""The files that a root .td file is made of."""

import codecs
import hashlib
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path, PurePath

from msgspec import Struct

from schedpred.support.errors import Location, Problem, SchedpredError

TARGET_TD = "llvm/Target/Target.td"
MAX_SOURCE_BYTES = 256 << 20
# Also finds what is commented out or under an #ifdef, which costs a look and does no harm.
_INCLUDE = re.compile(
    rb'include(?<![#\w]include)(?:\s|//[^\n]*\n|/\*.*?\*/){0,200}"([^"\n]+)"', re.S
)
_TARGET = re.compile(rb"^[ \t]*def\s+\w+\s*:\s*Target\b", re.MULTILINE)
_VERSION = re.compile(rb"(?:set\(|define )LLVM_VERSION_MAJOR (\d{1,3})\b")


def include_folders(root: Path, extra: Iterable[str | os.PathLike[str]] = ()) -> list[Path]:
    """Where includes are looked for, in order. In LLVM's layout, the folders need not exist."""
    folders = [root.parent, *map(Path, extra)]
    # A target's folder may be a link out of its tree, or a link into it.
    trees = [_tree_of(Path(each)) for each in (os.path.abspath(root), os.path.realpath(root))]
    whole = [each for each in trees if each and (each / "include" / TARGET_TD).is_file()]
    if tree := next(filter(None, [*whole, *trees]), None):
        shown = tree if root.is_absolute() else Path(os.path.relpath(tree))
        folders += [shown / "include", shown / "lib" / "Target"]
    return folders


def _tree_of(root: Path) -> Path | None:
    if [each.name for each in root.parents[1:3]] == ["Target", "lib"]:
        return root.parents[3]
    return next((each for each in root.parents if (each / "include" / TARGET_TD).is_file()), None)


def installed_includes(root: Path, tool: str) -> Path:
    """For a target outside LLVM's sources. One inside them needs its own release's includes."""
    for tree in map(_tree_of, [Path(os.path.abspath(root)), root.resolve()]):
        if tree and (tree.name == "llvm" or (tree / "lib/Target/TargetMachine.cpp").exists()):
            message = (
                f"{tree / 'include' / TARGET_TD} is missing; check out {tree.name}/include too, "
                "or give the include folder of the same release with -I"
            )
            raise SchedpredError(Problem(message, Location(str(root))))
    return Path(tool).resolve().parent.parent / "include"


def included_names(content: bytes) -> list[str]:
    """What a file may include, as it spells it. Each is looked for in `include_folders`."""
    return [os.fsdecode(name.replace(b"\\\\", b"\\")) for name in _INCLUDE.findall(content)]


class Files:
    """The work tree. A git revision stands in for it under `--base`."""

    def read(self, path: Path) -> bytes | None:
        """None if there is no such file."""
        return _read(path) if os.path.isfile(path) else None

    def name(self, path: Path) -> str:
        """For messages and locations."""
        return str(path)


WORK_TREE = Files()


class Sources(Struct, frozen=True):
    """Each file under the name that includes it. The root goes by its base name."""

    root: Path
    folders: Sequence[Path]
    paths: Mapping[str, Path]
    contents: Mapping[str, bytes]
    files: Files = WORK_TREE

    def digests(self) -> dict[str, bytes]:
        """The same for the same tree, wherever it lies."""
        return {name: hashlib.sha256(text).digest() for name, text in self.contents.items()}

    def stage(self, scratch: Path) -> Path:
        """Write a copy for llvm-tblgen, which then reads just what `digests` cover.

        Returns the folder to run it in.
        """
        climbs = max(PurePath(name).parts.count("..") for name in self.contents)
        folder = scratch.joinpath(*["in"] * (climbs + 1))
        for name, content in self.contents.items():
            if not os.path.isabs(name):
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                (folder / name).write_bytes(content)
        return folder

    def real_path(self, name: str) -> str:
        """The user's file for a name that llvm-tblgen gives."""
        path = self.paths.get(name) or self.paths.get(name.removeprefix("./"))
        return self.files.name(path) if path else name

    def defines_target(self) -> bool:
        return any(map(_TARGET.search, self.contents.values()))

    def llvm_version(self) -> int | None:
        """The major version of the tree or installation that gave Target.td."""
        if TARGET_TD not in self.paths:
            return None
        include = Path(os.path.abspath(self.paths[TARGET_TD])).parents[2]
        for path in (
            include / "llvm/Config/llvm-config.h",
            include.parent.parent / "cmake/Modules/LLVMVersion.cmake",
            include.parent / "CMakeLists.txt",
        ):
            if found := _VERSION.search(self.files.read(path) or b""):
                return int(found[1])
        return None


def read_sources(root: Path, folders: Sequence[Path], files: Files = WORK_TREE) -> Sources:
    if (content := files.read(root)) is None:
        content = _read(root)  # For the reason.
    paths, contents = {root.name: root}, {root.name: _normalised(content)}
    pending = included_names(contents[root.name])
    while pending:
        name = pending.pop()
        for folder in folders:
            if name not in paths and (content := files.read(folder / name)) is not None:
                paths[name], contents[name] = folder / name, _normalised(content)
                pending += included_names(contents[name])
    return Sources(root, folders, paths, contents, files)


def _read(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            if os.fstat(file.fileno()).st_size > MAX_SOURCE_BYTES:
                raise OSError(0, f"the file is larger than {MAX_SOURCE_BYTES >> 20} MB")
            return file.read()
    except OSError as error:
        raise SchedpredError(Problem(str(error.strerror), Location(str(path)))) from error


def _normalised(content: bytes) -> bytes:
    """llvm-tblgen rejects a byte-order mark, and keeps carriage returns inside code."""
    content = content.removeprefix(codecs.BOM_UTF8)
    return content.replace(b"\r\n", b"\n") if b"\r" in content else content


def likely_root(sources: Sources) -> Path | None:
    """The .td file nearby that defines a target and includes this one."""
    file = sources.root.resolve()
    for folder in (sources.root.parent, Path(os.path.normpath(sources.root.parent / ".."))):
        nearby = (read_sources(each, [folder, *sources.folders]) for each in _including(folder))
        roots = [s for s in nearby if file in map(Path.resolve, s.paths.values())]
        if roots := [each for each in roots if each.defines_target()]:
            return max(roots, key=lambda each: len(each.paths)).root
    return None


def _including(folder: Path) -> list[Path]:
    files = sorted(filter(os.path.isfile, folder.glob("*.td")))
    return [each for each in files if included_names(_read(each))]
