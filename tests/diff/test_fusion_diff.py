"""Changes to macro fusions: seeded edits are all found, and each pair replays in `eval`."""

import json
import random

import pytest
from msgspec import structs

from schedpred import ast, load
from schedpred.diff.fusion import compare_fusions
from schedpred.emit.imported import as_snapshot
from schedpred.interpret.pairs import compile_pair_test
from schedpred.language.node import Node, walk
from schedpred.query.fusion import fusion_result
from schedpred.query.fusion_examples import pair_as_mir
from support import fusions
from support.libllvm import llvm21, root_td

CPP = ast.FusionPredicateWithCode | ast.CheckFunctionPredicate


@pytest.fixture(scope="module")
def duo(llvm):
    return fusions.duo(llvm)


def substituted(node, old, new):
    def value(each):
        if isinstance(each, tuple):
            return tuple(map(value, each))
        return substituted(each, old, new) if isinstance(each, Node) else each

    if isinstance(node, ast.TIIPredicate):
        return node  # The model has it under its name.
    if node is old:
        return new
    if not any(each is old for each in walk([node])):
        return node
    return ast.replace(node, **{k: value(v) for k, v in structs.asdict(node).items()}).named("")


def edits_of(node, seeded, opcodes):
    """Some change the meaning and some do not."""
    match node:
        case ast.Fusion(fusion_predicates=tests):
            at = seeded.randrange(len(tests))
            yield ast.replace(node, fusion_predicates=tests[:at] + tests[at + 1 :])
            yield ast.replace(node, fusion_predicates=seeded.sample(tests, len(tests)))
            yield ast.replace(node, is_commutable=not node.is_commutable)
        case ast.TieReg() | ast.FirstInstHasSameReg() | ast.SecondInstHasSameReg():
            yield type(node)(seeded.randrange(3), seeded.randrange(3))
        case ast.WildcardPred(answer):
            yield ast.WildcardPred(not answer)
        case ast.CheckOpcode(listed):
            yield ast.CheckOpcode([*listed, seeded.choice(opcodes)])
            yield ast.CheckOpcode([*listed[1:], seeded.choice(opcodes)])
        case ast.NumericCheck(index, value):
            yield type(node)(index, value + seeded.choice([-1, 1]))
            yield type(node)(seeded.choice([1, 7]), value)
            yield ast.CheckImmOperandLE(index, value)
        case ast.CheckImmOperandRange(index, start, end):
            yield ast.CheckImmOperandRange(index, start, end + seeded.choice([-1, 1]))
        case ast.CheckAll(parts):
            at = seeded.randrange(1, len(parts))
            yield ast.CheckAll(parts[:at] + parts[at + 1 :])
            yield ast.CheckAll(parts[::-1])
        case ast.CheckRegOperand() | ast.CheckIsVRegOperand() | ast.CheckNumOperands():
            yield ~node


def edited(loaded, seeded, opcodes):
    """A fusion without C++, and the model in which one of its nodes is edited."""
    while True:
        fusion = seeded.choice(loaded.bound.fusions.all)
        own = fusion.node
        names = own.name, own.field_name, own.description
        plain = ast.Fusion(*names, own.tests(), is_commutable=fusion.is_commutable)
        nodes = list(walk([plain]))
        options = list(edits_of(node := seeded.choice(nodes), seeded, opcodes))
        if options and not any(isinstance(each, CPP) for each in nodes):
            changed = substituted(plain, node, seeded.choice(options)).named(fusion.name)
            others = [each.node for each in loaded.bound.fusions if each is not fusion]
            return fusion, load(loaded.bound.model.replaced(fusions=[changed, *others]))


def holds(fusion, pair):
    result = fusion_result(fusion, pair)
    return bool(result and result.holds)


def covers(change, pair):
    first, second = pair
    listed = first.opcode in change.first_opcodes if first else not change.first_opcodes
    in_place = listed and second.opcode in change.second_opcodes
    return in_place and compile_pair_test(change.condition)(pair)


def judge_edits(old, source, opcodes, count, cpu):
    """Returns how many edits changed something."""
    seeded, changed = random.Random(4), 0
    for _ in range(count):
        before, new = edited(old, seeded, opcodes)
        after = new.bound.fusions.find(before.name)
        found = compare_fusions(old.bound, new.bound, {cpu: (cpu, cpu)}, 10)
        assert found.undecided == [] and {each.subject for each in found.changes} <= {before.name}
        changed += bool(found.changes)
        for change in found.changes:
            text = pair_as_mir(new.bound, change.example)
            row, digit = (1, 0) if change.first_opcodes else (0, 1)
            replayed = (list(fusions.our_answers(each, text)) for each in (old, new))
            digits = [each[row][before.name][digit] for each in replayed]
            assert digits == (["0", "1"] if change.holds_after else ["1", "0"]), text
        blocks = [source.block(each) for each in (before, after) for _ in range(60)]
        for block in blocks:
            first, second, *_ = (
                each for each in fusions.with_uses(block) if each.opcode != "DBG_VALUE"
            )
            if holds(before, (first, second)) != holds(after, (first, second)):
                assert any(covers(each, (first, second)) for each in found.changes), block
            if holds(before, (None, second)) != holds(after, (None, second)):
                assert any(second.opcode in each.second_opcodes for each in found.changes), block
    return changed


def test_seeded_edits(duo):
    source = fusions.duo_blocks(random.Random(5), duo.bound)
    assert 40 < judge_edits(duo, source, ["LUI", "ADD", "SUB", "MULI", "NEG"], 80, "large") < 80


def test_seeded_edits_of_riscv():
    riscv = load(root_td(21, "RISCV"), llvm_bin=llvm21().bin)
    source = fusions.riscv_blocks(random.Random(6), riscv.bound)
    assert 50 < judge_edits(riscv, source, ["ADD", "LW", "SRAI", "XORI"], 100, "veyron-v1") < 100


def test_fusions_of_any_opcode(duo):
    def with_second(predicate):
        fusion = ast.SimpleFusion("any", "HasAny", "", ast.TruePred, predicate)
        return load(duo.bound.model.replaced(fusions=[fusion])).bound

    old, new = with_second(ast.TruePred), with_second(ast.CheckIsRegOperand(2))
    changes = compare_fusions(old, new, {}, 10).changes
    (change,) = (each for each in changes if each.usual and each.first_opcodes)
    assert (change.old, change.new) == (True, False)
    assert {"LUI", "FNEG"} < set(change.first_opcodes) and "ADDI" in change.second_opcodes
    assert "SUB" not in change.second_opcodes


@pytest.fixture
def diff(llvm, duo, cli, tmp_path):
    (tmp_path / "old.json").write_text(as_snapshot(duo.bound))

    def run(*edits, more="", options=("--format", "json")):
        new = fusions.duo(llvm, fusions.edited_duo(tmp_path / "new", *edits, more=more))
        (tmp_path / "new.json").write_text(as_snapshot(new.bound))
        return cli("diff", "old.json", "new.json", *options)

    return run


def replay(cli, side, change):
    example = change["example"]
    switch = ["--cpu", change["cpus"][0]] if change["cpus"] else ["--cpu", "plain"]
    switch += ["--mattr", example["features"]] if "features" in example and side == "new" else []
    options = ["--json", "--input", example["input"], "-e", example["text"], *switch]
    lines = cli("eval", "-m", f"{side}.json", *options).stdout.splitlines()
    return change["subject"] in json.loads(lines[1])["fusions"]


def test_changes_gains_and_losses_replay_in_eval(diff, cli):
    run = diff(
        ("  OneUsePred<>,\n", ""),
        ("[TuneConstant, TuneExtend]", "[TuneConstant, TuneOrdered]"),
        more='def TuneNew : SingleFusion<"new", "HasNew", "", NEG, LOAD>;',
    )
    changes = json.loads(run.stdout)["changes"]
    assert run.returncode == 1 and {each["kind"] for each in changes} == {"fusion"}
    assert [(each["subject"], each["cpus"], each["old"], each["new"]) for each in changes] == [
        ("TuneExtend", ["small"], True, False),
        ("TuneIndexed", ["large"], False, True),
        ("TuneNew", [], False, True),
        ("TuneOrdered", ["small"], False, True),
    ]
    for each in changes:
        assert (replay(cli, "old", each), replay(cli, "new", each)) == (each["old"], each["new"])


def test_text_says_what_differs_and_counts_real_pairs(diff, tmp_path):
    (tmp_path / "f.mir").write_text("$r1 = SLLI $r2, 16\n$r1 = SRLI $r1, 16\n" * 3)
    text = diff(("Range<2, 1, 16>", "Range<2, 1, 15>"), options=["--on", "f.mir"]).stdout
    title, first, *_ = text.splitlines()
    assert first.startswith("  TuneExtend no longer holds for SLLI then SRLI when [")
    run = diff(("Range<2, 1, 16>", "Range<2, 1, 15>"))
    (root,) = json.loads(run.stdout)["changes"][0]["roots"]
    assert root["record"] == "TuneExtend" and root["line"] > 0
    assert title.endswith(f".td:{root['line']}): macro fusion on large, small")
    assert "    second: $r0 = SRLI $r0, 16\n    in the given code: 3 pairs\n" in text
    assert "Fusions change for 3 pairs." in text


def test_renaming_and_respelling_are_no_change(diff):
    edits = [("TuneOrdered", "TuneInOrder")] * 2 + [('"mixed"', '"fusion-mixed"')]
    run = diff(*edits, ("CheckImmOperandLT<2, 4>", "CheckImmOperandLE<2, 3>"), options=[])
    assert (run.returncode, run.stdout.splitlines()[0]) == (0, "No change; 3 CPUs compared.")


def test_a_change_in_pasted_cpp_rests_on_it(diff):
    changes = json.loads(diff(("getImm() & 1", "getImm() & 2")).stdout)["changes"]
    assert changes and all(each["rests_on"] and each["old"] is None for each in changes)


def test_two_cpus_of_one_model(diff, cli):
    run = cli("diff", "-m", "old.json", "--cpu", "plain", "--cpu", "small")
    assert "on small\n  TuneConstant is enabled, for LUI then ADDI\n" in run.stdout


def test_fusions_that_a_side_does_not_record_are_not_compared(duo, diff, cli, tmp_path):
    (tmp_path / "bare.json").write_text(
        as_snapshot(load(duo.bound.model.replaced(fusions=[])).bound)
    )
    run = cli("diff", "bare.json", "old.json", "--format", "json")
    found = json.loads(run.stdout)
    assert (run.returncode, found["changes"]) == (1, [])
    assert "in-place" in str(found["not_compared"])
