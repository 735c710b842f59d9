"""`diff` and `check --base` give one answer, whatever the cache holds and the importer knows."""

import shutil

import pytest

from schedpred.check import check_model
from schedpred.diff import formats, sides
from schedpred.frontend.loading import load_model
from schedpred.frontend.td import cache
from schedpred.frontend.td.importer import import_model
from schedpred.support.files import cache_folder
from support.reimporting import (
    Edited,
    by_the_full_parse,
    by_the_short_way,
    everything,
    replace,
    small_target,
)

NO_LLVM = "/nonexistent"


@pytest.fixture
def root(tmp_path, llvm, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return small_target(tmp_path / "target", llvm.include)


def add(root, model, text):
    with root.with_name(f"{model}.td").open("a") as file:
        file.write(f"let SchedModel = {model}Model in {{\n{text}\n}}\n")


@pytest.fixture
def both_ways(root, llvm):
    """The sources as they are now, through the cache and by a parse that knows of no other."""
    return lambda: (import_model(root, (), llvm.bin), by_the_full_parse(root, {}, llvm.bin))


def answers(before, after):
    """The findings and the comparison, once they are seen to be the same both ways."""
    found = []
    for old, new in zip(map(load_model, before), map(load_model, after), strict=True):
        review = sides.review(sides.Sides(old, new, []), 10, [], False, NO_LLVM)
        findings = check_model(new, base=old, llvm_bin=NO_LLVM).findings
        found.append((findings, formats.as_json(review), everything(lambda new=new: new.model)))
    assert found[0] == found[1]
    return findings, review.comparison


def test_an_alias_in_one_file_breaks_another_model(root, both_ways):
    before = both_ways()
    add(root, "B", "def : SchedAlias<WriteMul, WriteLoad>;")
    findings, _ = answers(before, both_ways())
    assert "AModel" in {name for each in findings for name in each.models}


def test_a_fault_that_spreads_is_reported_on_the_model_that_it_reaches(root, both_ways):
    replace(root, "Instructions.td", "def XOR", "def NOP : Instruction;\ndef XOR")
    target = root.parent / "llvm/Target/Target.td"
    target.write_text(target.read_text().replace("int Size", 'string AsmString = "x"; int Size'))
    add(root, "B", "def : InstRW<[BFast], (instrs NOP)>;")
    before = both_ways()
    replace(root, "B.td", "def : InstRW<[BFast], (instrs NOP)>;", "")
    findings, _ = answers(before, both_ways())
    assert [each.message for each in findings] == ["on BModel, NOP: no write"]


def test_the_same_build_error_on_another_model_excuses_none(root, both_ways):
    dead = 'def : InstRW<[WriteALU], (instregex "NONE")>;'
    add(root, "A", dead)
    before = both_ways()
    add(root, "B", dead)
    _, comparison = answers(before, both_ways())
    assert [each.file for each in comparison.build_errors] == [str(root.with_name("B.td"))]


def test_an_old_clash_of_aliases_is_no_edit(root, both_ways):
    add(root, "B", "def : SchedAlias<WriteLoad, BFast>;\ndef : SchedAlias<WriteLoad, WriteLoad>;")
    replace(root, "Instructions.td", "[WriteMul]", "[WriteLoad]")
    replace(root, "BDetails.td", "MUL", "NONE")
    before = both_ways()
    replace(root, "A.td", "IssueWidth = 2", "IssueWidth = 3")
    _, comparison = answers(before, both_ways())
    assert not comparison.not_compared


def test_the_order_of_includes_makes_an_overlap_illegal(root, both_ways):
    root.with_name("A.td").write_text("def AModel : SchedMachineModel;\n")
    root.with_name("B.td").write_text("def BModel : SchedMachineModel;\n")
    root.with_name("C.td").write_text(
        "def CModel : SchedMachineModel { let FullInstRWOverlapCheck = 0; }\n"
    )
    add(root, "B", "def : InstRW<[WriteALU], (instrs ADD)>;")
    add(root, "C", "def : InstRW<[WriteALU], (instrs ADD, XOR)>;")
    add(root, "C", "def : InstRW<[WriteMul], (instrs ADD)>;")
    before = both_ways()
    replace(root, "T.td", '"B.td"\ninclude "C.td"', '"C.td"\ninclude "B.td"')
    _, comparison = answers(before, both_ways())
    assert [each.message for each in comparison.build_errors] == [
        "two InstRWs of CModel both list ADD"
    ]


def test_a_model_that_no_processor_uses_yet_stays_an_old_fault(root, both_ways):
    replace(root, "T.td", 'def : Processor<"b", BModel>;', "")
    before = both_ways()
    replace(root, "B.td", "Latency = 2", "Latency = 3")
    findings, comparison = answers(before, both_ways())
    assert not findings and not comparison.build_errors


def test_a_def_keeps_its_place_when_a_class_of_its_name_moves(root, llvm):
    replace(root, "A.td", "def AModel", "class BFast;\ndef AModel")
    import_model(root, (), llvm.bin)
    replace(root, "A.td", "class BFast", "\n\nclass BFast")
    short = everything(lambda: by_the_short_way(root, {}, llvm.bin))
    assert short == everything(lambda: by_the_full_parse(root, {}, llvm.bin))


def test_a_complex_pattern_is_part_of_the_instructions(root, llvm):
    replace(root, "Schedule.td", "defvar Slow", "class ComplexPattern { int N = 0; }\ndefvar Slow")
    replace(root, "B.td", "def BIsOne", "def Address : ComplexPattern { let N = 1; }\ndef BIsOne")
    import_model(root, (), llvm.bin)
    replace(root, "B.td", "N = 1", "N = 2")
    assert by_the_short_way(root, {}, llvm.bin) is None


def test_an_edit_starts_from_the_full_parse_of_sources_that_are_stored_both_ways(root, llvm):
    first = {root.with_name("B.td"): root.with_name("B.td").read_text()}
    import_model(root, (), llvm.bin)
    replace(root, "B.td", "Latency = 2", "Latency = 12")
    assert by_the_short_way(root, {}, llvm.bin)
    for folder in ("imports", "families"):
        shutil.rmtree(cache_folder() / folder)
    cache._loaded.clear()
    import_model(root, (), llvm.bin)
    # The first sources come back as a full parse, as when two runs start at once.
    families = cache_folder() / "families"
    aside = families.rename(families.with_name("aside"))
    import_model(root, (), llvm.bin, Edited(first))
    shutil.copytree(aside, families, dirs_exist_ok=True)
    replace(root, "A.td", "IssueWidth = 2", "IssueWidth = 3")
    short = everything(lambda: by_the_short_way(root, {}, llvm.bin))
    assert short == everything(lambda: by_the_full_parse(root, {}, llvm.bin))


def test_another_release_is_not_passed_over(root, llvm):
    config = root.parent / "llvm/Config/llvm-config.h"
    old, new = (
        load_model(import_model(root, (), llvm.bin, Edited({config: text})))
        for text in ("#define LLVM_VERSION_MAJOR 20", "#define LLVM_VERSION_MAJOR 21")
    )
    assert (old.target.llvm_version, new.target.llvm_version) == (20, 21)
    assert not new.sched_model("a").is_imported_as(old.sched_model("a"))


def test_a_fault_that_shrinks_on_another_model_is_not_new(root, both_ways):
    replace(root, "Instructions.td", "def XOR", "def N : Instruction; def O : Instruction; def XOR")
    add(root, "B", "def : InstRW<[BFast], (instrs N, O)>;")
    before = both_ways()
    replace(root, "B.td", "N, O", "N")
    assert not answers(before, both_ways())[1].build_errors
    before = both_ways()
    replace(root, "B.td", "instrs N", "instrs O, N")
    assert len(answers(before, both_ways())[1].build_errors) == 2


def test_a_fault_on_an_anonymous_write_stays_old_when_its_number_changes(root, both_ways):
    add(root, "B", "def BLate : SchedReadAdvance<1, [BWrite<9>]>;")
    before = both_ways()
    add(root, "A", "def : InstRW<[AShared], (instrs XOR)>;")
    findings, comparison = answers(before, both_ways())
    assert not comparison.build_errors and "build-error" not in {each.rule for each in findings}


def test_an_anonymous_resource_takes_the_name_that_another_model_had(root, both_ways):
    add(root, "B", "def : ProcResource<1>;")
    before = both_ways()
    add(root, "A", "def : ProcResource<2>;")
    _, comparison = answers(before, both_ways())
    assert comparison.pairings[1].renamed == {"resource": {"Resource": "Resource_2"}}


def test_the_order_of_its_aliases_does_not_name_a_write(root, both_ways):
    first, second = (f"def : SchedAlias<{each}, AWrite<9>>;" for each in ("WriteALU", "WriteLoad"))
    add(root, "A", first + second)
    before = both_ways()
    replace(root, "A.td", first + second, second + first)
    _, comparison = answers(before, both_ways())
    assert not comparison.pairings[0].renamed


def test_an_alias_from_a_multiclass_keeps_its_turn(root, both_ways):
    alias = "multiclass Alias<SchedWrite a, SchedWrite b> { def : SchedAlias<a, b>; }\ndefvar Slow"
    replace(root, "Schedule.td", "defvar Slow", alias)
    add(root, "A", "def : SchedAlias<WriteLoad, AShared>;")
    before = both_ways()
    add(root, "B", "defm : Alias<WriteALU, WriteLoad>;")
    findings, _ = answers(before, both_ways())
    assert "WriteLoad is an alias itself, and cannot have one" in str(findings)


def test_an_edit_drops_a_value_that_an_instruction_has_too(root, both_ways):
    sequence = "WriteSequence<[WriteALU, WriteMul]>"
    replace(root, "Instructions.td", "[WriteMul]", f"[{sequence}]")
    add(root, "B", f"def : InstRW<[{sequence}], (instrs XOR)>;")
    replace(root, "B.td", "def : InstRW<[BVariant], (instrs XOR)>;", "")
    before = both_ways()
    replace(root, "B.td", sequence, "BFast")
    assert answers(before, both_ways())[1].changes


def test_a_value_changes_in_an_instruction_and_in_one_model(root, both_ways):
    replace(root, "Instructions.td", "[WriteMul]", "[WriteSequence<[WriteALU], 2>]")
    add(root, "A", "def : InstRW<[WriteSequence<[WriteALU], 2>], (instrs XOR)>;")
    replace(root, "BDetails.td", "def", "// def")
    before = both_ways()
    for file in ("Instructions.td", "A.td"):
        replace(root, file, "[WriteALU], 2", "[WriteALU], 3")
    _, comparison = answers(before, both_ways())
    assert "b" in {cpu for each in comparison.changes for cpu in each.cpus}


def test_a_program_that_loads_a_target_again_sees_an_edit_to_its_cpp(root, llvm):
    def inert():
        model = load_model(import_model(root, (), llvm.bin))
        return check_model(model, ["inert-hook"], llvm_bin=NO_LLVM).findings

    (cpp := root.parent / "MCTargetDesc/Desc.cpp").parent.mkdir()
    cpp.write_text("")
    assert inert()
    cpp.write_text("#define GET_STIPREDICATE_DEFS_FOR_MC_ANALYSIS")
    assert not inert()


def test_a_write_that_a_variant_comes_to_use_is_no_new_record(root, both_ways):
    add(root, "A", "def : SchedAlias<WriteALU, WriteLoad>;")
    before = both_ways()
    replace(root, "B.td", "3>>, [BFast]", "3>>, [WriteLoad]")
    findings, _ = answers(before, both_ways())
    assert "AModel" not in {name for each in findings for name in each.models}


@pytest.mark.parametrize("root_edit", ["", "// So it takes the full parse.\n"])
def test_a_value_of_another_models_class_belongs_to_that_model(root, both_ways, root_edit):
    replace(root, "A.td", "Latency = latency;", "Latency = latency; let SchedModel = AModel;")
    before = both_ways()
    replace(root, "B.td", "[BFast], (instrs", "[AWrite<9>], (instrs")
    replace(root, "T.td", "def T ", f"{root_edit}def T ")
    findings, _ = answers(before, both_ways())
    assert any(each.message.startswith("nothing in AModel uses") for each in findings)
