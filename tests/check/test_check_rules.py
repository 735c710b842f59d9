"""Each rule on small models: what it must find, and what it must leave alone."""

import re
from pathlib import Path

import pytest

from schedpred import Model
from schedpred import ast as a
from schedpred.check import check_model, rules
from schedpred.check.render import render_rule
from schedpred.check.rules import all_rules
from schedpred.frontend.loading import LoadOptions, load_model
from schedpred.support.errors import SchedpredError
from schedpred.target.meanings import Domain, FormRule, Meanings, OperandRule, Twin
from schedpred.target.packing import shipped_target
from support.models import bound, save

FAST, SLOW = a.SchedWriteRes("Fast"), a.SchedWriteRes("Slow", latency=2)
FREE = a.SchedWriteRes("Free", latency=0)
SAME = a.CheckSameRegOperand(1, 2)
CALL = a.CheckFunctionPredicate("mcTest", "miTest")
SLOW_LEA = a.FeatureSchedPredicate("slow-lea")
each_rule = pytest.mark.parametrize("rule", all_rules().values(), ids=all_rules())


def findings(model, *select, **options):
    report = check_model(model, select, llvm_bin="/nonexistent", **options)
    assert report.undecided == []
    return report.findings


def variant(*guards, name="V", default=True, selected=FAST):
    arms = [a.SchedVar(guard, selected) for guard in guards]
    return a.SchedWriteVariant(name, arms + [a.SchedVar(a.NoSchedPred, SLOW)] * default)


def on(opcodes, *guards, default=True, **model):
    return bound(a.InstRW(variant(*guards, default=default), opcodes), **model)


def on_aarch64(opcodes, *guards):
    return on(opcodes, *guards, target="AArch64", cpus="generic")


def broken(model):
    return [each.rule for each in findings(model) if each.severity != "note"]


@each_rule
def test_the_bad_example_breaks_the_rule_and_the_good_one_none(rule, tmp_path):
    [found] = findings(load_model(save(tmp_path / "bad.py", rule.bad)))
    assert (found.rule, found.severity) == (rule.name, rule.severity)
    assert found.file == str(tmp_path / "bad.py")
    assert found.line >= 3
    assert findings(load_model(save(tmp_path / "good.py", rule.good))) == []


def test_the_manual_is_the_rule_files():
    manual = (Path(__file__).parents[2] / "docs" / "rules.md").read_text()
    expected = "\n".join(map(render_rule, all_rules().values()))
    assert manual[manual.index("## ") :] == expected, "paste in `schedpred check --explain all`"


def test_rules_name_no_record_opcode_or_cpu():
    names = set()
    for target in map(shipped_target, ("X86", "AArch64")):
        names |= {*target.opcodes, *target.processors, target.name}
    names |= {node.record for model in ("znver", "exynos_m3") for node in load_model(model).nodes}
    for file in Path(rules.__file__).parents[1].rglob("*.py"):
        code = file.read_text().partition("\nrule = Rule(")[0]
        strings = " ".join(re.findall(r'"([^"\n]*)"', code))
        # Some opcodes and variables are words, such as B and `base`.
        named = {word for word in re.findall(r"\w{5,}", strings) if not word.isalpha()}
        assert named & names == set(), file


def test_a_read_on_a_path_that_the_opcode_never_takes_is_no_fault():
    read, long_form = a.CheckZeroOperand(3), a.CheckOpcode("ADDWrs")
    assert broken(on_aarch64("ADDWrs ADDWrr", long_form & read)) == []
    assert broken(on_aarch64("ADDWrs ADDWrr", ~long_form | read)) == []
    assert broken(on_aarch64("ADDWrs ADDWrr", ~long_form, read)) == []
    assert broken(on_aarch64("ADDWrs ADDWrr", a.CheckNumOperands(4) & read)) == []
    assert broken(on_aarch64("ADDWrs ADDWrr", read & long_form)) == ["operand-out-of-range"]


def test_an_implicit_operand_exists_in_the_compiler_only():
    [found] = findings(on("XOR32rr", a.CheckIsRegOperand(3) & SAME), "operand-out-of-range")
    assert found.forms == ["mc"]
    assert findings(on("MOV32r0", a.CheckRegOperand(1, "EFLAGS")), "operand-out-of-range") == []


def test_one_wrong_index_is_one_finding_whatever_it_causes():
    [found] = findings(on_aarch64("ADDWrs ADDWrr ADDSWrr", a.CheckZeroOperand(3)))
    assert found.rule == "operand-out-of-range"
    assert "operand-wrong-kind" in {each.rule for each in found.related}
    assert (found.opcodes, found.forms) == (["ADDSWrr", "ADDWrr"], ["mi"])


def test_mask_bits_count_explicit_and_implicit_inputs():
    def masked(opcode, bit):
        hook = a.IsDepBreakingFunction([a.DepBreakingClass(opcode, SAME, [bit])])
        return len(findings(bound(hook), "operand-out-of-range"))

    assert [masked("XOR32rr", 1), masked("XOR32rr", 2)] == [0, 1]
    assert [masked("SBB32rr", 2), masked("SBB32rr", 3)] == [0, 1]


def test_a_frame_index_needs_a_guard_in_the_compiler():
    has_base = a.CheckValidRegOperand(1)
    [found] = findings(on("LEA64r", has_base))
    assert (found.rule, found.forms) == ("unguarded-read", ["mi"])
    assert "%stack.0" in found.example["text"]
    assert findings(on("LEA64r", a.CheckIsRegOperand(1) & has_base)) == []


def test_nothing_is_said_of_what_is_not_known():
    assert findings(on_aarch64("UBFMWri", a.CheckImmOperand(2, 9999))) == []
    assert findings(on_aarch64("ADDWrs", a.CheckImmOperand(3, 9999, mapper="decode"))) == []
    assert findings(on_aarch64("ADDWrs", a.CheckImmOperand_s(3, "Some::Value"))) == []
    assert findings(on("LEA64r", CALL, default=False)) == []


def test_features_are_left_free():
    [found] = findings(on("LEA64r", SLOW_LEA, default=False, cpus="silvermont"))
    assert (found.rule, found.example["features"]) == ("unresolved-variant", "-slow-lea")
    assert findings(on("LEA64r", SLOW_LEA, ~SLOW_LEA, default=False)) == []


def test_arms_that_cover_the_range_need_no_default():
    scales = [a.CheckImmOperand(2, each) for each in (1, 2, 4, 8)]
    assert findings(on("LEA64r", *scales, default=False)) == []
    [found] = findings(on("LEA64r", *scales[:3], default=False))
    assert "<MCOperand Imm:8>" in found.example["text"]
    [net] = findings(on("LEA64r", *scales))
    assert (net.rule, net.severity) == ("dead-arm", "note")


def test_cpp_arms_leave_llvm_mca_without_one_unless_it_never_meets_the_opcode():
    cpp = a.SchedPredicate("TII->isFast(*MI)")
    [found] = findings(on("LEA64r", cpp, default=False))
    assert (found.rule, found.severity) == ("unresolved-variant", "error")
    assert findings(on("MOV32r0", cpp, default=False)) == []
    assert [each.rule for each in findings(on("LEA64r", cpp))] == ["form-divergence"]


def test_a_miss_in_an_inner_variant_falls_through():
    inner = variant(a.CheckImmOperand(2, 2), name="Inner", default=False)
    scaled = a.CheckImmOperandGT(2, 1)
    assert findings(bound(a.InstRW(variant(scaled, selected=inner), "LEA64r"))) == []
    [found] = findings(
        bound(a.InstRW(variant(a.TruePred, selected=inner, default=False), "LEA64r"))
    )
    assert (found.rule, found.records) == ("unresolved-variant", ["Inner", "V"])


def test_an_inner_arm_that_contradicts_the_outer_one():
    inner = variant(a.CheckImmOperand(2, 1), name="Inner")
    [found] = findings(
        bound(a.InstRW(variant(a.CheckImmOperandGT(2, 1), selected=inner), "LEA64r"))
    )
    assert found.message.startswith("arm 0 of Inner is never taken: it contradicts")


def test_switches_and_partly_constant_predicates_are_deliberate():
    inner = variant(SAME, SAME, name="Inner")
    switched_off = variant(a.MCSchedPredicate(a.FalsePred), selected=inner)
    assert findings(bound(a.InstRW(switched_off, "PAVGBrr"))) == []
    assert findings(on("PAVGBrr PAVGWrr", a.CheckOpcode("PAVGBrr") & SAME)) == []
    assert broken(on("PAVGWrr", a.CheckOpcode("PAVGBrr") & SAME)) == ["dead-arm"]


def test_the_same_cpp_twice():
    first, again = (a.SchedPredicate(code) for code in ("f(*MI)", " f(*MI)"))
    [found] = findings(on("LEA64r", first, a.SchedPredicate("g(*MI)"), again), "dead-arm")
    assert re.match(r"arm 2 of V is never taken.*shadowed by arm 0 ", found.message)


def test_an_arm_that_is_dead_in_one_form():
    # Before the two-address pass, tied operands can differ.
    [found] = findings(on("PAVGBrr", ~a.CheckSameRegOperand(0, 1)), "dead-arm")
    assert found.forms == ["mc"]
    assert "in llvm-mca (mc), though it is in the other form" in found.message
    assert findings(on("PAVGBrr", a.CheckIsVRegOperand(0)), "dead-arm") == []


def test_the_earlier_of_two_defaults():
    [found] = findings(on("PAVGBrr", a.TruePred))
    assert "the later default in arm 1 replaces it" in found.message


def test_dead_cases_and_classes():
    inner = a.MCOpcodeSwitchStatement([a.MCOpcodeSwitchCase("PAVGBrr", SAME)])

    def outer(opcodes):
        switch = a.MCOpcodeSwitchStatement([a.MCOpcodeSwitchCase(opcodes, inner)])
        return bound(predicates=[a.TIIPredicate("f", switch)])

    assert findings(outer("PAVGBrr PAVGWrr")) == []
    [found] = findings(outer("PAVGWrr"))
    assert found.message.startswith("the case for PAVGBrr in f is never reached")
    listed = [a.DepBreakingClass("PXORrr", SAME)]
    [found] = findings(bound(a.IsZeroIdiomFunction(listed), a.IsDepBreakingFunction(listed)))
    assert "a delegate of the hook" in found.message


def test_a_tie_or_a_class_decides_a_comparison():
    tied = a.IsZeroIdiomFunction([a.DepBreakingClass("PXORrr", a.CheckSameRegOperand(0, 1))])
    [found] = findings(bound(tied))
    assert re.search("is always true: .* tied to operand 0", found.message)
    assert broken(on("PAVGBrr", a.CheckRegOperand(1, "EAX"))) == ["constant-comparison"]


def test_a_product_out_of_order():
    one, two = a.CheckImmOperand(2, 2), a.CheckRegOperand(0, "RAX")
    three = a.CheckRegOperand(3, "RCX")

    def writes(name, *guards):
        arms = [a.SchedVar(g, a.SchedWriteRes(f"{name}{n}")) for n, g in enumerate(guards)]
        return a.SchedWriteVariant(name, [*arms, a.SchedVar(a.NoSchedPred, SLOW)])

    product = [writes("First", one, two), writes("Second", one, three)]
    [found] = findings(bound(a.InstRW(product, "LEA64r")))
    assert (found.rule, found.records) == ("tblgen-miscompile", ["First", "Second"])
    assert findings(bound(a.InstRW([writes("First", one), writes("Second", two)], "LEA64r"))) == []


def test_a_truncated_constant_comes_with_an_instruction_that_shows_it():
    wide = a.CheckIsImmOperand(1) & a.CheckImmOperand(1, (1 << 32) + 5)
    [found] = findings(on("MOV64ri", wide))
    assert (found.rule, found.cpus) == ("tblgen-miscompile", ["znver3"])
    assert "<MCOperand Imm:5>" in found.example["text"]


def test_a_variant_that_loses_all_its_opcodes():
    loser, winner = a.InstRW(variant(SAME), "PAVGBrr"), a.InstRW(FAST, "PAVGBrr")
    declared = a.SchedMachineModel("M", "znver3", [winner, loser], full_overlap_check=False)
    [found] = findings(load_model(Model("X86", [declared])))
    assert found.message == "V applies to no opcode: another InstRW wins PAVGBrr"


@pytest.mark.parametrize("way", ["sequence", "alias", "alias of a sequence", "nested"])
def test_a_free_arm_is_an_idiom_however_it_is_reached(way):
    free, plain = a.SchedWriteRes("Free", latency=0), a.SchedWrite("Plain")
    twice = a.WriteSequence("Twice", [free], repeat=2)
    selected, more = {
        "sequence": (twice, []),
        "alias": (plain, [a.SchedAlias(plain, free)]),
        "alias of a sequence": (plain, [a.SchedAlias(plain, twice)]),
        "nested": (a.SchedWriteVariant("Inner", [a.SchedVar(a.NoSchedPred, free)]), []),
    }[way]
    zero = a.SchedWriteVariant(
        "Zero", [a.SchedVar(SAME, selected), a.SchedVar(a.NoSchedPred, FAST)]
    )
    idioms = a.IsZeroIdiomFunction([a.DepBreakingClass("PXORrr", SAME & a.CheckIsRegOperand(0))])
    [found] = findings(bound(a.InstRW(zero, "PXORrr PSUBDrr"), idioms, *more))
    assert (found.rule, found.opcodes) == ("idiom-mismatch", ["PSUBDrr"])


def test_either_hook_lists_an_idiom_and_a_hook_needs_no_variant():
    rule = a.InstRW(variant(SAME, selected=FREE), "PCMPEQBrr")
    classes = [a.DepBreakingClass("PCMPEQBrr PXORrr", SAME)]
    assert findings(bound(rule, a.IsDepBreakingFunction(classes))) == []
    narrower = [a.DepBreakingClass("PCMPEQBrr", SAME & a.CheckRegOperand(0, "XMM0"))]
    assert broken(bound(rule, a.IsDepBreakingFunction(narrower))) == ["idiom-mismatch"]


def test_a_twin_counts_where_the_cpu_has_it():
    idioms = a.IsZeroIdiomFunction([a.DepBreakingClass("VPXORrr VPCMPGTDrr", SAME)])
    assert findings(bound(idioms, cpus="znver3")) == []
    [found] = findings(bound(idioms, cpus="znver4"))
    assert (found.severity, found.opcodes) == ("note", ["VPXORDZ128rr", "VPXORQZ128rr"])


def test_operand_counts_diverge_where_there_are_implicit_operands():
    [found] = findings(on("XOR32rr", a.CheckNumOperands(3) & SAME), "form-divergence")
    assert "counts implicit operands" in found.message
    assert findings(on("PAVGBrr", a.CheckNumOperands(3) & SAME), "form-divergence") == []
    assert findings(on("PAVGBrr", CALL), "form-divergence") == []


def test_a_predicate_on_types_is_checked_like_any_other():
    shift = a.Opcode("G_SHL")
    assert findings(on("G_SHL", shift.s32.s64, shift.s32.any)) == []
    [found] = findings(on("G_SHL", shift.s32.any, shift.s32.s64))
    assert (found.rule, found.forms) == ("dead-arm", ["mi"])


def test_users_extend_the_tables():
    def with_table(opcodes, guard, **table):
        rule = a.InstRW(variant(guard), opcodes)
        model = Model("AArch64", [a.SchedMachineModel("M", "generic", [rule])])
        return broken(load_model(model, LoadOptions(meanings=Meanings(**table))))

    rotation = OperandRule(Domain(values=(range(32),)), opcode="UBFMWri", index=2)
    far = a.CheckImmOperand(2, 32)
    assert with_table("UBFMWri", far, operands=[rotation]) == ["constant-comparison"]
    twin = Twin("UBFMWri", "SBFMWri", "signed", automatic=True)
    assert with_table("UBFMWri", far, twins=[twin]) == ["missing-twin"]
    flags = a.CheckRegOperand(4, "NZCV") & a.CheckZeroOperand(3)
    assert "operand-out-of-range" in with_table("ADDSWrs", flags)
    only_mi = [FormRule("ADDSWrs", ("mi",))]
    assert "operand-out-of-range" not in with_table("ADDSWrs", flags, forms=only_mi)


def test_a_form_rule_can_ask_for_a_register_class():
    scalar, vector = (shipped_target("AArch64").opcodes[each] for each in ("ADDWrs", "ADDv4i32"))
    rule = FormRule(r"ADD\w+", ("mc",), reg_class="FPR128")
    assert (rule.matches("ADDWrs", scalar), rule.matches("ADDv4i32", vector)) == (False, True)


@pytest.mark.parametrize("name", ["delete", "class", "xor", "co_await"])
def test_a_keyword_is_no_function_name(name):
    with pytest.raises(SchedpredError, match=f"'{name}' is a C\\+\\+ keyword"):
        bound(predicates=[a.TIIPredicate(name, a.CheckOpcode("PXORrr"))])


def test_the_shipped_models_keep_llvms_faults():
    zen = {(each.rule, each.records[0]) for each in findings(load_model("znver"))}
    assert ("unused-variant", "Zn4WriteVZeroIdiomALUZ") in zen
    assert ("form-divergence", "IsThreeOperandsLEAFn") in zen
    [root] = [
        each for each in findings(load_model("exynos_m3")) if "CheckMemExtLSL" in each.records
    ]
    assert root.rule == "constant-comparison"
