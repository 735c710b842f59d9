"""LLVM's scheduling models go through Python and back to TableGen. These need LLVM's sources."""

import pytest

from schedpred.emit.imported import as_python
from schedpred.emit.td.writer import emit_tablegen
from schedpred.frontend.loading import LoadOptions, load_model
from support.libllvm import TRIPLES, llvm21, llvm_tree, root_td
from support.round_trips import (
    assert_same_figures,
    assert_same_tables,
    declared,
    generated,
    with_export,
)


def through_python(model, cpus, root, folder):
    (folder / "model.py").write_text(as_python(model, cpus, root, folder))
    return load_model(folder / "model.py")


def includes(version):
    return [llvm_tree(version) / "include", llvm_tree(version) / "lib" / "Target"]


@pytest.mark.parametrize("target", TRIPLES)
def test_every_figure_of_every_model_is_kept(target, tmp_path):
    root = root_td(21, target)
    model = load_model(root)
    python = through_python(model, (), root, tmp_path)
    assert (declared(python), python.predicates) == (declared(model), model.predicates)
    assert_same_figures(model, python)
    copy = with_export(root, emit_tablegen(python), tmp_path / "copy")
    compared = assert_same_figures(model, load_model(copy, LoadOptions(include=includes(21))))
    tables = generated(llvm21(), root, *includes(21))
    assert_same_tables(generated(llvm21(), copy, *includes(21)), tables)
    print(target, len(model.sched_models), "models,", compared, "classes,", *map(len, tables))


@pytest.mark.parametrize(
    ("version", "target", "cpus"),
    [
        (21, "X86", "znver4"),
        (21, "AArch64", "exynos-m4 cyclone cortex-a57"),
        (21, "ARM", "cortex-a57 cortex-r52 cortex-a8"),
        (21, "PPC", "pwr10 g4"),
        (21, "RISCV", "sifive-u74 sifive-x390"),
        (16, "AArch64", "neoverse-n2"),
        (13, "X86", "btver2"),
    ],
)
def test_some_cpus_replace_their_files_and_leave_the_others(version, target, cpus, tmp_path):
    root = root_td(version, target)
    model = load_model(root)
    export = emit_tablegen(through_python(model, cpus.split(), root, tmp_path))
    assert "Delete" not in export
    copy = with_export(root, export, tmp_path / "copy")
    assert_same_figures(model, load_model(copy, LoadOptions(include=includes(version))))
