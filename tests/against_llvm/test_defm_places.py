"""A record that a `defm` made is placed at it, or else at its `def`. The judge is -dump-json."""

import json
import subprocess
from collections import defaultdict
from pathlib import Path

from schedpred import ast
from schedpred.frontend.loading import load_model
from support.libllvm import llvm21, llvm_tree, root_td
from support.mini import load_mini

MULTICLASSES = """
multiclass Inner<SchedWrite write> { def : WriteRes<write, []>; }
multiclass Outer<SchedWrite write> { defm : Inner<write>; }
multiclass Named<string name> { def : WriteRes<!cast<SchedWrite>(name), []>; }
multiclass Reads<SchedWrite write> { def : ReadAdvance<ReadAddend, 1, [write]>; }
include "Third.td"
"""
THIRD = """def ThirdModel : SchedMachineModel { let CompleteModel = false; }
let SchedModel = ThirdModel in {
// defm : Outer<WriteALU>;
defm : Outer<WriteALU>;
defm : Named<"WriteVec">;
defm : Reads<WriteMul>;
foreach write = [WriteMul, WriteBase] in defm : Outer<write>;
def : WriteRes<WriteStore, []>;
}
def : ProcessorModel<"third", ThirdModel, []>;
"""


def test_on_a_small_target(tmp_path):
    (tmp_path / "Third.td").write_text(THIRD)
    model = load_mini(tmp_path, "def MiniInstrInfo", f"{MULTICLASSES}def MiniInstrInfo")
    lines = {
        each.write.name: Path(each.location.file).read_text().splitlines()[each.location.line - 1]
        for each in model.sched_model("third").definitions.of(ast.WriteRes)
    }
    assert lines == {
        "WriteALU": "defm : Outer<WriteALU>;",
        "WriteVec": 'defm : Named<"WriteVec">;',
        "WriteMul": MULTICLASSES.splitlines()[1],
        "WriteBase": MULTICLASSES.splitlines()[1],
        "WriteStore": "def : WriteRes<WriteStore, []>;",
    }


def test_on_x86():
    root = root_td(21, "X86")
    folders = [f"-I{each}" for each in (root.parent, llvm_tree(21) / "include")]
    command = [llvm21().bin / "llvm-tblgen", "-dump-json", *folders, root]
    records = json.loads(subprocess.check_output(command))
    chains = defaultdict(list)
    for record in map(records.get, records["!instanceof"]["WriteRes"]):
        chains[record["SchedModel"]["def"], record["WriteType"]["def"]] += record["!locs"]
    depths = [
        chain.index(f"{Path(each.location.file).name}:{each.location.line}")
        for sched_model in load_model(root).sched_models
        for each in sched_model.definitions.of(ast.WriteRes)
        if (chain := chains[sched_model.declared.name, each.write.name])[1:]
    ]
    assert len(depths) > 8000 and all(depths)
