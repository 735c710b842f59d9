"""An edited file that is parsed alone gives what the full parse gives, or is not parsed alone."""

import pytest

from schedpred.diff.compare import compare_models
from schedpred.frontend.loading import load_model
from schedpred.frontend.td.filing import Filing
from schedpred.frontend.td.importer import import_model
from schedpred.support.errors import SchedpredError
from support.reimporting import Edited, by_the_full_parse, by_the_short_way, everything, untouched

FILES = {
    # LLVM's Target.td takes most of a second to parse, and these are all that matter of it.
    "llvm/Target/Target.td": """
class Register<string name> { string AsmName = name; }
class Instruction;
class SubtargetFeature;
include "llvm/Target/TargetInstrPredicate.td"
class RegisterClass;
include "llvm/Target/TargetSchedule.td"
class Predicate { string CondString = ""; }
def ins;
class Instruction {
  string Namespace = "T";
  dag OutOperandList = (ins);
  dag InOperandList = (ins);
  InstrItinClass Itinerary = NoItinerary;
  list<SchedReadWrite> SchedRW = [];
  int Size = 4;
}
class Target;
class Processor<string name, SchedMachineModel model> {
  string Name = name;
  SchedMachineModel SchedModel = model;
  ProcessorItineraries ProcItin = NoItineraries;
}
""",
    "T.td": """include "llvm/Target/Target.td"
include "Schedule.td"
include "Instructions.td"
include "A.td"
include "B.td"
include "C.td"
def : Processor<"a", AModel>;
def : Processor<"b", BModel>;
def : Processor<"c", CModel>;
def T : Target;
""",
    "Schedule.td": """def WriteALU : SchedWrite;
def WriteLoad : SchedWrite;
class Foldable<SchedWrite load> : SchedWrite { SchedWrite Folded = load; }
def WriteMul : Foldable<WriteLoad>;
defvar Slow = 9;
def IsZero : CheckZeroOperand<1>;
multiclass Pair<Foldable write, int latency> {
  let Latency = latency in def : WriteRes<write, []>;
  def : WriteRes<write.Folded, []>;
}
let FunctionMapper = "map" in {
  class CheckMapped<int index> : CheckImmOperand<index, 0>;
}
multiclass Rule { def : InstRW<[WriteALU], (instregex "MUL")>; }
multiclass Named { def Write : SchedWrite; }
multiclass IfPresent<string name> {
  if !exists<SchedWrite>(name) then def : WriteRes<!cast<SchedWrite>(name), []>;
}
""",
    "Instructions.td": """def ADD : Instruction { let SchedRW = [WriteALU]; }
def MUL : Instruction { let SchedRW = [WriteMul]; }
def XOR : Instruction { let SchedRW = [WriteALU]; }
""",
    "A.td": """def AModel : SchedMachineModel { let IssueWidth = 2; }
class AWrite<int latency> : SchedWriteRes<[]> { let Latency = latency; }
defm A : Named;
let SchedModel = AModel in {
def AShared : AWrite<3>;
def ARead : AWrite<5>;
def : InstRW<[AShared], (instrs ADD)>;
defm : Pair<WriteMul, 1>;
def : IsZeroIdiomFunction<[DepBreakingClass<[XOR], CheckSameRegOperand<1, 2>>]>;
}
""",
    "B.td": """def BModel : SchedMachineModel { let IssueWidth = 4; }
class BWrite<int latency> : SchedWriteRes<[]> { let Latency = latency; }
def BIsOne : CheckImmOperand<1, 1>;
let SchedModel = BModel in {
def BPort : ProcResource<1>;
def : WriteRes<WriteALU, [BPort]> { let Latency = 2; }
defm : Pair<WriteMul, 3>;
def BFast : BWrite<1>;
def BLent : BWrite<7>;
def BRead : BWrite<8>;
def BVariant : SchedWriteVariant<[
  SchedVar<MCSchedPredicate<CheckNumOperands<3>>, [BFast]>,
  SchedVar<NoSchedPred, [WriteALU]>]>;
def : InstRW<[BVariant], (instrs XOR)>;
def : InstRW<[BFast], (instrs ADD)>;
include "BDetails.td"
}
""",
    "BDetails.td": 'def : InstRW<[BWrite<4>], (instregex "MUL")>;\n',
    "C.td": """def CModel : SchedMachineModel;
defm C : Named;
let SchedModel = CModel in {
def CWriteRes : AWrite<BRead.Latency>;
def CVariant : SchedWriteVariant<[SchedVar<MCSchedPredicate<CheckNumOperands<3>>, [BLent]>]>;
def : InstRW<[CVariant], (instrs XOR)>;
}
def CLater : SchedWrite;
""",
}
LAST = 'include "BDetails.td"'


@pytest.fixture(scope="module")
def root(tmp_path_factory, llvm):
    folder = tmp_path_factory.mktemp("target")
    (folder / "llvm/Target").mkdir(parents=True)
    for name in ("TargetInstrPredicate", "TargetSchedule", "TargetItinerary"):
        (folder / f"llvm/Target/{name}.td").symlink_to(llvm.include / f"llvm/Target/{name}.td")
    for name, text in FILES.items():
        (folder / name).write_text(text)
    import_model(folder / "T.td", (), llvm.bin)
    return folder / "T.td"


def edited(root, file, old, new):
    assert old in FILES[file]
    more = {root.with_name("More.td"): "def : InstRW<[BFast], (instrs MUL)>;"}
    return more | {root.with_name(file): FILES[file].replace(old, new, 1)}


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
        (
            "B.td",
            LAST,
            f"def : SchedAlias<WriteLoad, WriteSequence<[BFast, BFast]>>;\n{LAST}",
            "AC",
        ),
        ("BDetails.td", "BWrite<4>", "BWrite<5>", "AC"),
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
        ("B.td", "CheckNumOperands<3>", "CheckNumOperands<2>"),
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
