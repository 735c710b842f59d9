"""The options that several commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from schedpred.frontend.loading import LoadOptions

MODEL_HELP = "znver, exynos_m3, a .py model, a target's root .td file or a .json snapshot."


def complete_model(incomplete: str) -> list[str]:
    from glob import escape, glob

    from schedpred.frontend.loading import SHIPPED

    paths = glob(f"{escape(incomplete)}*")
    folders = [f"{each}/" for each in paths if Path(each).is_dir()]
    files = [each for each in paths if each.endswith((".py", ".td", ".json"))]
    return sorted([*SHIPPED, *folders, *files])


ModelOption = Annotated[
    str,
    typer.Option("--model", "-m", metavar="MODEL", help=MODEL_HELP, autocompletion=complete_model),
]
CpuOption = Annotated[
    list[str] | None,
    typer.Option("--cpu", metavar="CPU", help="An -mcpu name, or all (the default). May repeat."),
]
TargetOption = Annotated[
    str | None,
    typer.Option(
        "--target", metavar="MODEL", help="Take opcodes and processor IDs from this model."
    ),
]
IncludeOption = Annotated[
    list[Path] | None,
    typer.Option("-I", metavar="DIR", help="Another include folder for .td files. May repeat."),
]
MeaningsOption = Annotated[
    Path | None,
    typer.Option(
        "--meanings", metavar="FILE.py", help="Meanings of your C++ helpers, mappers and operands."
    ),
]
LlvmBinOption = Annotated[
    Path | None,
    typer.Option(
        "--llvm-bin",
        metavar="DIR",
        help="LLVM's programs. Default: $SCHEDPRED_LLVM_BIN, else the newest on PATH.",
    ),
]
TimeoutOption = Annotated[
    float,
    typer.Option("--timeout", metavar="SECONDS", min=0, max=1e6, help="For each solver question."),
]


def load_options(
    target: str | None,
    include: list[Path] | None,
    meanings: Path | None,
    llvm_bin: Path | None,
    infer_flags: bool = False,
) -> "LoadOptions":
    from schedpred.frontend.loading import LoadOptions

    return LoadOptions(
        target=target,
        include=include or (),
        meanings=meanings,
        llvm_bin=llvm_bin,
        infer_flags=infer_flags,
    )
