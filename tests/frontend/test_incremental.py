"""An edited file that is parsed alone gives what the full parse gives, or is not parsed alone."""

from pathlib import Path

import pytest

from schedpred.check import check_model
from schedpred.check.cache import CheckCache
from schedpred.diff.compare import compare_models
from schedpred.frontend.loading import LoadOptions, load_model
from schedpred.frontend.td.filing import Filing
from schedpred.frontend.td.importer import import_model
from schedpred.support.errors import SchedpredError
from support.reimporting import (
    Edited,
    beside_the_cached_parse,
    by_the_full_parse,
    by_the_short_way,
    everything,
    small_target,
    untouched,
)

LAST = 'include "BDetails.td"'


@pytest.fixture(scope="module")
def root(tmp_path_factory, llvm):
    root = small_target(tmp_path_factory.mktemp("target"), llvm.include)
    import_model(root, (), llvm.bin)
    return root


def edited(root, file, old, new):
    text = root.with_name(file).read_text()
    assert old in text
    more = {root.with_name("More.td"): "def : InstRW<[BFast], (instrs MUL)>;"}
    return more | {root.with_name(file): text.replace(old, new, 1)}


@pytest.mark.parametrize(
    ("file", "old", "new", "same"),
    [
        ("B.td", "def BModel", "// A comment\n\ndef BModel", "ABC"),
        ("B.td", "Latency = 2", "Latency = Slow", "AC"),
        ("B.td", "Pair<WriteMul, 3>", "Pair<WriteMul, 4>", "AC"),
        ("B.td", "IssueWidth = 4", "IssueWidth = 6", "AC"),
        ("B.td", "BWrite<1>", "BWrite<ARead.Latency>", "AC"),
        ("B.td", "BWrite<7>;", "BWrite<7> { let NumMicroOps = 2; }", "A"),
        ("A.td", "def AModel", "\n\ndef AModel", "ABC"),
        ("A.td", "defm : Pair<WriteMul, 1>;", "", "BC"),
        ("A.td", "(instrs ADD)", "(instrs MUL)", "BC"),
        ("Schedule.td", "def WriteALU", "\ndef IsOne : MCTrue;\ndef WriteALU", "ABC"),
        ("B.td", "CheckImmOperand<1, 1>", "CheckMapped<1>", "ABC"),
        ("B.td", "def : InstRW<[BFast], (instrs ADD)>;", "", "AC"),
        ("B.td", "[BFast], (instrs ADD)", "[AShared], (instrs ADD, MUL)", "AC"),
        ("B.td", "SchedVar<NoSchedPred,", "SchedVar<MCSchedPredicate<IsZero>,", "AC"),
        ("B.td", "CheckImmOperand<1, 1>", "CheckNot<CheckSameRegOperand<1, 2>>", "ABC"),
        ("B.td", LAST, 'include "More.td"', "AC"),
        ("B.td", LAST, f"def BNew : BWrite<2>;\n{LAST}", "AC"),
        (
            "B.td",
            LAST,
            f'defm : IfPresent<"WriteLoad">;\ndefm : IfPresent<"CLater">;\n{LAST}',
            "AC",
        ),
        ("B.td", LAST, f"def : SchedAlias<WriteLoad, BFast>;\n{LAST}", "AC"),
        ("B.td", LAST, f"def : SchedAlias<WriteLoad, AShared>;\n{LAST}", "C"),
        # An alias counts on every model if what it leads to has none.
        ("B.td", LAST, f"def : SchedAlias<WriteLoad, WriteSequence<[BFast, BFast]>>;\n{LAST}", ""),
        ("B.td", LAST, f"def : SchedAlias<WriteLoad, WriteALU>;\n{LAST}", ""),
        # So does a sequence that repeats, for LLVM joins equal writes into it.
        ("BDetails.td", "BWrite<4>", "WriteSequence<[WriteALU, WriteLoad]>", "AC"),
        ("BDetails.td", "BWrite<4>", "WriteSequence<[WriteALU, WriteLoad], 2>", ""),
        ("BDetails.td", "BWrite<4>", "BWrite<5>", "AC"),
        # C.td becomes the first to use the value.
        ("B.td", "CheckNumOperands<3>", "CheckNumOperands<2>", "AC"),
        ("C.td", "CheckNumOperands<3>", "CheckNumOperands<4>", "AB"),
    ],
)
def test_the_short_way_gives_what_the_full_parse_does(root, llvm, file, old, new, same):
    texts = edited(root, file, old, new)
    short = by_the_short_way(root, texts, llvm.bin)
    assert short is not None
    assert everything(lambda: short) == everything(lambda: by_the_full_parse(root, texts, llvm.bin))
    assert untouched(import_model(root, (), llvm.bin), short) == [f"{each}Model" for each in same]


def test_two_files_at_once_and_the_same_edit_again(root, llvm, monkeypatch):
    texts = edited(root, "B.td", "Latency = 2", "Latency = 12")
    texts |= edited(root, "C.td", "(instrs XOR)", "(instrs ADD)")
    full = everything(lambda: by_the_full_parse(root, texts, llvm.bin))
    assert everything(lambda: by_the_short_way(root, texts, llvm.bin)) == full
    monkeypatch.delattr("schedpred.frontend.td.incremental.update.update")
    assert everything(lambda: by_the_short_way(root, texts, llvm.bin)) == full


@pytest.mark.parametrize(
    ("file", "old", "new"),
    [
        # The target itself.
        ("Instructions.td", "[WriteMul]", "[WriteALU]"),
        ("T.td", '"a"', '"z"'),
        ("B.td", "def BIsOne", "def SUB : Instruction;\ndef BIsOne"),
        ("B.td", "def BIsOne", 'def : Processor<"b2", BModel>;\ndef BIsOne'),
        # What a later file uses.
        ("A.td", "Latency = latency", "Latency = !add(latency, 1)"),
        ("Schedule.td", "Slow = 9", "Slow = 8;\ndefvar BFast = 1"),
        ("Schedule.td", "def Write :", "def Other :"),
        ("B.td", "BWrite<8>", "BWrite<9>"),
        ("B.td", "def BLent : BWrite<7>;", ""),
        # Errors that only the whole target shows.
        ("B.td", "[BFast], (instrs ADD)", "[CLater], (instrs ADD)"),
        ("B.td", "[BFast], (instrs ADD)", "[CWrite], (instrs ADD)"),
        ("B.td", LAST, f"def CWriteRes : BWrite<1>;\n{LAST}"),
        ("B.td", LAST, f'def "A" # "Shared" : BWrite<1>;\n{LAST}'),
        ("B.td", "def BIsOne", "class Foldable;\ndef BIsOne"),
        ("B.td", "def BIsOne", "defvar ADD = 1;\ndef BIsOne"),
        ("B.td", "}\n", "}\n#define X\n"),
        # The first instance of a multiclass's anonymous def sorts before all others.
        ("B.td", LAST, "defm : Rule;"),
        # What a stand-in does not know.
        ("B.td", "Latency = 2", "Latency = ADD.Size"),
        ("B.td", LAST, f'defm : IfPresent<"AWrite">;\n{LAST}'),
        ("B.td", "Latency = 2", 'Latency = !exists<Instruction>("ADD")'),
        ("B.td", "Latency = 2", "Latency = !size(!repr(WriteMul))"),
        ("B.td", "Latency = 2", "Latency = !size(!instances<SchedWrite>())"),
        ("B.td", "def BIsOne", "/* /* Nested. */ */ def BIsOne"),
    ],
)
def test_any_doubt_takes_the_full_parse(root, llvm, file, old, new):
    assert by_the_short_way(root, edited(root, file, old, new), llvm.bin) is None


@pytest.mark.parametrize(
    ("file", "old", "new", "same"),
    [
        ("B.td", "BWrite<8>", "BWrite<9>", "A"),
        ("A.td", "Latency = latency", "Latency = !add(latency, 1)", "B"),
        ("A.td", "def AModel", "#define X\ndef : CheckNumOperands<9>;\ndef AModel", "ABC"),
        (
            "Schedule.td",
            "WriteRes<write.Folded, []>;",
            "WriteRes<write.Folded, []> { let Latency = 7; }",
            "C",
        ),
        ("Instructions.td", "[WriteMul]", "[WriteALU]", ""),
        ("T.td", '"a"', '"z"', ""),
    ],
)
def test_a_full_parse_knows_the_models_that_it_left_alone(root, llvm, file, old, new, same):
    base = import_model(root, (), llvm.bin)
    full = beside_the_cached_parse(root, edited(root, file, old, new), llvm.bin)
    assert untouched(base, full) == [f"{each}Model" for each in same]


def test_a_file_that_is_gone_or_saved_on_windows(root, llvm):
    path = root.with_name("BDetails.td")
    assert by_the_short_way(root, {path: None}, llvm.bin) is None
    text = "\ufeff// déjà vu\r\n\t" + path.read_text().replace("<4>", "<11>").rstrip()
    short = everything(lambda: by_the_short_way(root, {path: text}, llvm.bin))
    assert short == everything(lambda: by_the_full_parse(root, {path: text}, llvm.bin))


def test_errors_keep_their_file_and_line(root, llvm):
    for new, message in {
        "BWrite<4": r"BDetails\.td:1: error: ",
        "\nBWrite<Nothing>": r"BDetails\.td:2: error: Variable not defined: 'Nothing'",
    }.items():
        with pytest.raises(SchedpredError, match=message) as raised:
            import_model(root, (), llvm.bin, Edited(edited(root, "BDetails.td", "BWrite<4>", new)))
        assert raised.value.problems[0].location.file == str(root.with_name("BDetails.td"))


def test_a_diff_reads_only_the_models_that_an_edit_touches(root, llvm, monkeypatch):
    read, real = [], Filing.declarations
    monkeypatch.setattr(
        Filing, "declarations", lambda *given: read.append(given[1]) or real(*given)
    )
    old = load_model(import_model(root, (), llvm.bin))
    texts = edited(root, "B.td", "def BFast : BWrite<1>", "def BFast : BWrite<2>")
    quick = compare_models(old, load_model(by_the_short_way(root, texts, llvm.bin)))
    assert set(read) == {"BModel"}
    slow = compare_models(old, load_model(by_the_full_parse(root, texts, llvm.bin)))
    found = [
        [(each.cpus, each.opcodes, each.differences) for each in c.changes] for c in (quick, slow)
    ]
    assert found[0] == found[1] and (["b"], ["ADD"]) in [each[:2] for each in found[0]]


@pytest.mark.parametrize(
    ("old", "new", "rule"),
    [
        (
            "def BFast : BWrite<1>",
            "def BFast : BWrite<1> { let ReleaseAtCycles = [1]; } //",
            "build-error",
        ),
        (
            "def BPort : ProcResource<1>;",
            "def BPort : ProcResource<1>; def BIdle : ProcResource<1>;",
            "unused-resource",
        ),
        ("[BVariant], (instrs XOR)", "[BFast], (instrs XOR)", "unused-variant"),
        ("SchedVar<NoSchedPred,", "SchedVar<MCSchedPredicate<FalsePred>,", "unresolved-variant"),
    ],
)
def test_check_finds_the_same_after_either_parse(root, llvm, old, new, rule):
    base, texts = load_model(import_model(root, (), llvm.bin)), edited(root, "B.td", old, new)
    quick, slow = (
        check_model(load_model(parse(root, texts, llvm.bin)), base=base, llvm_bin="/nonexistent")
        for parse in (by_the_short_way, by_the_full_parse)
    )
    assert quick == slow and rule in [each.rule for each in quick.findings]
    for _ in ("filling the cache", "reading it"):
        model, kept = load_model(by_the_short_way(root, texts, llvm.bin)), CheckCache(LoadOptions())
        assert check_model(model, base=base, llvm_bin="/nonexistent", cache=kept) == slow


def test_a_file_of_itineraries_is_parsed_alone(llvm):
    root = Path(__file__).parents[1] / "data" / "trio" / "Trio.td"
    base = import_model(root, (), llvm.bin)
    texts = edited(root, "TrioSchedOld.td", "InstrStage<1,", "InstrStage<6,")
    short = by_the_short_way(root, texts, llvm.bin)
    assert everything(lambda: short) == everything(lambda: by_the_full_parse(root, texts, llvm.bin))
    assert untouched(base, short) == ["SlimModel", "WideModel"]
