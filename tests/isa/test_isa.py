"""Targets described in Python."""

import textwrap

import pytest

from schedpred import Inst, Model, SchedpredError, ast
from schedpred.check import check_model
from schedpred.decode import decode
from schedpred.decode.described import write_assembly
from schedpred.frontend.loading import load_model
from schedpred.isa import AnyOperand, Compound, Derived, Immediate, Isa, RegisterOperand, TypeVar
from schedpred.logic import Compare, SameReg
from schedpred.query.answers import Evaluator
from schedpred.smt.solver import Solver
from schedpred.target.description import Alias
from schedpred.target.packing import pack, unpack


def describe(**options):
    isa = Isa("Toy", attributes="mayTrap", comment=";", **options)
    low, high = isa.register("AL"), isa.register("AH")
    a = isa.register("A", "a acc", sub_registers=[low, high], aliases="SHADOW")
    b, zero = isa.register("B"), isa.register("ZERO", "$0")
    isa.register("SHADOW")
    flags = isa.register("FLAGS")
    gpr = isa.register_class("GPR", [a, b, zero])
    isa.register_class("Writable", gpr, without=zero)
    isa.register_class("Every", ["GPR", low, high, a])
    byte = Immediate("byte", range(-128, 128))
    scaled = Immediate("scaled", range(0, 64, 4))
    condition = Immediate("cc", range(3), names=["al", "eq", "ne"], default=0, role="predicate")
    index = RegisterOperand("index", gpr, optional=True)
    address = Compound(
        "address", {"base": gpr, "offset": scaled}, "[$base, #$offset]", role="memory"
    )

    alu = isa.group("alu", isCommutable=True)
    alu.instruction(
        "ADD",
        "add{.w|} {$dst, $src2|$src2 -> $dst}",
        outs={"dst": "Writable"},
        ins={"src1": gpr, "src2": gpr, "when": condition},
        ties={"dst": "src1"},
        defs=flags,
    )
    alu.instruction(
        "DIV",
        "div $dst, $src1, $src2",
        outs={"dst": gpr},
        ins={"src1": gpr, "src2": byte},
        early_clobber="dst",
        isCommutable=False,
        mayTrap=True,
    )
    alu.instruction(
        "INC", "inc $dst, $src", outs={"dst": gpr}, ins={"src": gpr}, ties={"src": "dst"}
    )
    alu.instruction("HIDDEN", "hidden", isCodeGenOnly=True)
    memory = isa.group("memory")
    load = memory.instruction(
        "LOAD",
        "ld $dst, $addr",
        outs={"dst": gpr},
        ins={"addr": address, "index": index},
        mayLoad=True,
    )
    memory.instruction("MOVE", "move $to, $from", ins={"to": address, "from": address})
    control = isa.group("control")
    jump = {"target": Immediate("label", symbol=True), "when": condition}
    control.instruction("JUMP", "j$when $target", ins=jump, uses=flags, isBranch=True)
    control.instruction("CALL", "call $f, $...", ins={"f": AnyOperand("f")}, variadic=True)
    control.instruction("PUSH", r"push \{$...\}", variadic="Writable")
    isa.alias("ld $dst, [$base]", load, {"offset": 0})
    isa.alias("touch $where", load, {"dst": zero, "addr": "$where"})
    isa.alias("double $r", "ADD", {"dst": "$r", "src2": "$r"})

    wide = isa.feature("wide", implies="base")
    isa.feature("base")
    isa.feature("fast", implies=wide)
    isa.processor("t3", "fast", model="Big")
    isa.processor("t1")
    isa.processor("t2", wide, model="Big")
    isa.processor("plain", model="NoSchedModel")
    return isa.target()


TOY = describe()


def test_registers_and_classes():
    assert TOY.registers["A"].sub_registers == ("AL", "AH")
    assert TOY.registers["A"].aliases == ("SHADOW",)
    assert TOY.registers["SHADOW"].aliases == ("A",)
    assert TOY.register_classes["Writable"] == ("A", "B")
    assert TOY.register_classes["Every"] == ("A", "B", "ZERO", "AL", "AH")


def test_features_imply_and_processors_are_numbered_by_model():
    assert TOY.features_of("t3") == {"fast", "wide", "base"}
    assert TOY.cpus_by_id == {0: ["plain"], 1: ["t1"], 2: ["t2", "t3"]}


def test_operands_are_flattened_and_named():
    load, move = TOY.opcodes["LOAD"], TOY.opcodes["MOVE"]
    assert [each.names for each in load.operands] == [
        ("dst",),
        ("addr.base", "base"),
        ("addr.offset", "offset"),
        ("index",),
    ]
    assert [each.kind for each in load.operands] == ["reg", "reg", "imm", "reg"]
    assert load.operands[1].flags == {"memory"}
    assert (move.index_of("from.base"), move.index_of("base")) == (2, None)


def test_constraints_attributes_and_implicit_operands():
    add, div, jump = (TOY.opcodes[name] for name in ("ADD", "DIV", "JUMP"))
    assert [each.tied_to for each in add.operands] == [None, 0, None, None]
    assert (add.num_defs, add.implicit_defs, add.attributes) == (1, ("FLAGS",), {"isCommutable"})
    assert (div.operands[0].flags, div.attributes) == ({"early_clobber"}, {"mayTrap"})
    assert (jump.implicit_uses, jump.group) == (("FLAGS",), "control")
    assert TOY.opcodes["PUSH"].variadic


def test_the_result_is_an_ordinary_target():
    assert TOY.assembly["LOAD"] == "ld $0, [$1, #$2]"
    assert Alias("double $r", "ADD", ("$r", "$r", "$r", 0)) in TOY.aliases
    assert dict(unpack(pack(TOY)).opcodes) == TOY.opcodes


def test_standard_opcodes_come_on_request():
    opcodes = describe(standard_opcodes=True).opcodes
    assert "COPY" not in TOY.opcodes
    assert (opcodes["COPY"].namespace, opcodes["G_SHL"].group) == ("TargetOpcode", "standard")
    assert not any(op.reg_class for s in opcodes.values() if s.namespace for op in s.operands)


def test_the_controlling_variable_comes_first():
    isa = Isa("Toy")
    narrow, wide = TypeVar("narrow"), TypeVar("wide")
    generic = isa.group("generic")
    generic.instruction("ZEXT", outs={"dst": wide}, ins={"src": narrow})
    generic.instruction("POPCOUNT", outs={"dst": narrow}, ins={"src": wide}, controlling=wide)
    generic.instruction("EQ", outs={"dst": Derived("bool", wide)}, ins={"a": wide, "b": wide})
    numbers = {n: [o.type_var for o in s.operands] for n, s in isa.target().opcodes.items()}
    assert numbers == {"ZEXT": [0, 1], "POPCOUNT": [1, 0], "EQ": [None, 0, 0]}


def test_the_solver_keeps_to_the_declared_operands():
    solver = Solver(TOY, load_model(Model(TOY)).meanings)
    assert solver.possible(Compare(2, "==", 127), "DIV", "mc")
    assert not solver.possible(Compare(2, ">", 127), "DIV", "mc")
    assert not solver.possible(Compare(2, "==", 6), "LOAD", "mc")
    assert solver.example(SameReg(0, 1), "PUSH", "mc").inst == Inst.of("PUSH", "A", "A")


def test_check_keeps_to_the_declared_operands():
    cheap, usual = ast.SchedWriteRes("Cheap", latency=0), ast.SchedWriteRes("Usual")

    def rules(opcode, condition):
        arms = [ast.SchedVar(condition, cheap), ast.SchedVar(ast.NoSchedPred, usual)]
        rule = ast.InstRW(ast.SchedWriteVariant("V", arms), opcode)
        model = load_model(Model(TOY, [ast.SchedMachineModel("M", "t1", [rule])]))
        return {each.rule for each in check_model(model).findings}

    assert rules("DIV", ast.CheckImmOperand("src2", 127)) == set()
    assert rules("DIV", ast.CheckImmOperand("src2", 128)) == {"constant-comparison"}
    assert rules("JUMP", ast.CheckZeroOperand("target")) == {"unguarded-read"}


def predicate_model(condition):
    model = Model(TOY, [ast.SchedMachineModel("M", "t1")], [ast.TIIPredicate("holds", condition)])
    return load_model(model)


@pytest.mark.parametrize(
    ("wanted", "opcodes"),
    [
        (ast.OpcodeSet(group="memory"), ["LOAD", "MOVE"]),
        (ast.OpcodeSet(attribute="mayTrap"), ["DIV"]),
        (ast.OpcodeSet(pattern=".*D"), ["ADD", "LOAD"]),
        (ast.OpcodeSet(pattern=".*D", group="alu"), ["ADD"]),
    ],
)
def test_opcode_sets(wanted, opcodes):
    model = predicate_model(ast.CheckOpcode(wanted))
    assert model.lowering.mentioned(model.functions["holds"]) == opcodes


@pytest.mark.parametrize(
    ("wanted", "message"),
    [
        (ast.OpcodeSet(group="memroy"), "unknown group 'memroy'; did you mean memory?"),
        (ast.OpcodeSet(attribute="mayload"), "did you mean mayLoad"),
        (ast.OpcodeSet(pattern="AD"), "matches no opcode"),
        (ast.OpcodeSet(pattern="("), "bad pattern"),
        (ast.OpcodeSet(group="alu", attribute="mayLoad"), "matches no opcode"),
    ],
)
def test_a_set_that_matches_nothing_is_an_error(wanted, message):
    with pytest.raises(SchedpredError, match=message) as caught:
        predicate_model(ast.CheckOpcode(wanted))
    assert caught.value.problems[0].location.file == __file__


def test_a_group_stands_for_its_instructions():
    isa = Isa("Toy")
    first, second = isa.group("first"), isa.group("second")
    first.instruction("ONE"), first.instruction("TWO"), second.instruction("FOUR")
    three = second.instruction("THREE")
    condition = ast.CheckOpcode([first, three])
    model = load_model(Model(isa.target(), predicates=[condition]))
    assert model.lowering.mentioned(condition) == ["ONE", "THREE", "TWO"]


def test_names_resolve_for_each_opcode():
    model = predicate_model(ast.CheckOpcode("ADD DIV") & ast.CheckRegOperand("src1", "B"))
    verdict = Evaluator(model, "t1").verdict
    assert verdict(Inst.of("DIV", "A", "B", 1)).predicates["holds"] is True
    assert verdict(Inst.of("DIV", "B", "A", 1)).predicates["holds"] is False


def test_a_missing_name_lists_those_that_there_are():
    with pytest.raises(SchedpredError) as caught:
        predicate_model(ast.CheckOpcode("ADD LOAD") & ast.CheckIsRegOperand("src1"))
    (problem,) = caught.value.problems
    assert (
        problem.message == "LOAD has no operand 'src1'; it has dst, addr.base, addr.offset, index"
    )


def assemble(text):
    return [
        str(item.inst) for batch in decode(TOY, text, "asm", name="t.s") for item in batch.items
    ]


@pytest.mark.parametrize(
    ("text", "inst"),
    [
        ("add.w a, b", "ADD A, A, B, 0"),
        ("add b -> a", "ADD A, A, B, 0"),
        ("\tADD.W  Acc ,$0 ; why", "ADD A, A, ZERO, 0"),
        ("div a, b, -0x80", "DIV A, B, -128"),
        ("div a, b, 010", "DIV A, B, 8"),
        ("div a, b, 0xffffffffffffffff", "DIV A, B, -1"),
        ("top: .L1: ld a, [ b , #8 ]", "LOAD A, B, 8, noreg"),
        ("ld a, [b]", "LOAD A, B, 0, noreg"),
        ("touch [b, #4]", "LOAD ZERO, B, 4, noreg"),
        ("move [a,#0],[b,#4]", "MOVE A, 0, B, 4"),
        ("double b", "ADD B, B, B, 0"),
        ("jne top + 4", "JUMP expr:top+4, 2"),
        ("jeq -8", "JUMP -8, 1"),
        ("call f", "CALL expr:f"),
        ("call a, b, 3", "CALL A, B, 3"),
        ("push {a, b}", "PUSH A, B"),
        ("\ufeffinc a, a\r", "INC A, A"),
    ],
)
def test_assembly(text, inst):
    assert assemble(f"{text}\n\n  .text\nend:") == [inst]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("dvi a, b, 1", "unknown mnemonic 'dvi'; did you mean div?"),
        ("div a, b", "expected `div $dst, $src1, $src2`"),
        ("diva, b, 1", "unknown mnemonic 'diva'"),
        ("div a, b, 128", "128 is not within -128 to 127"),
        ("div a, b, foo", "foo is not an immediate"),
        ("div a, al, 1", "al is no GPR register"),
        ("add.w $0, a", "$0 is no Writable register"),
        ("inc a, b", "A and B are tied"),
        ("jeq a", "a is not an immediate"),
        ("push {a, $0}", "$0 is no allowed register"),
        ("hidden", "unknown mnemonic 'hidden'"),
        (".rept 3", ".rept is not supported"),
        ("div " + "a" * 2000, "longer than 1,000 characters"),
    ],
)
def test_assembly_that_does_not_fit(text, message):
    with pytest.raises(SchedpredError) as caught:
        assemble(f"inc a, a\n{text}\nnonsense")
    first, second = caught.value.problems
    assert message in first.message
    assert (str(first.location), str(second.location)) == ("t.s:2", "t.s:3")


@pytest.mark.parametrize(
    ("inst", "text"),
    [
        (Inst.of("LOAD", "ZERO", "B", 8, None), "ld $0, [b, #8]"),
        (Inst.of("JUMP", -8, 2), "jne -8"),
        (Inst.of("CALL", "A"), "call a"),
        (Inst.of("PUSH", "A", "B"), "push {a, b}"),
        # No spelling has a place for the index register.
        (Inst.of("LOAD", "A", "B", 8, "A"), None),
    ],
)
def test_an_instruction_is_written_only_as_what_reads_back(inst, text):
    assert write_assembly(TOY, inst) == text


PRELUDE = """\
from schedpred import Model
from schedpred.isa import *
isa = Isa("Toy")
A = isa.register("A"); B = isa.register("B"); GPR = isa.register_class("GPR", [A, B])
g = isa.group("g"); imm = Immediate("imm", range(8)); pair = Compound("pair", {"a": GPR, "b": imm})
OP = g.instruction("OP", outs={"d": GPR}, ins={"s": GPR, "i": imm})
"""
D_AND_S = 'g.instruction("X", outs={"d": GPR}, ins={"s": GPR, "t": GPR, "i": imm, "p": pair}, '
MISTAKES = {
    'isa.register("A")': "duplicate register name 'A'",
    'isa.register("r 1")': "'r 1' is not a C++ identifier",
    'isa.register("C", sub_registers="a")': "unknown register 'a'; did you mean A?",
    'isa.register("C", sub_registers="C")': "sub-registers form a cycle: C -> C",
    "isa.register(3)": "Register: name takes str, not int",
    'isa.register_class("C", "GRP")': "unknown register or class 'GRP'",
    'isa.register_class("C", GPR, without=GPR)': "register class C is empty",
    'isa.register_class("C", "C")': "register classes form a cycle",
    'isa.feature("x", implies="y"); isa.feature("y", implies="x")': "implied features form a cycle",
    'isa.feature("fast"); isa.processor("p", "fats")': "did you mean fast?",
    'isa.group("g")': "duplicate group name 'g'",
    'g.instruction("A")': "A is both a register and an instruction",
    'g.instruction("xor")': "'xor' is taken in C++",
    'g.instruction("X", "x #$i", ins={"i": imm})': "'#' starts a comment",
    'g.instruction("X", is_branch=True)': "did you mean isBranch",
    'g.instruction("X", isBranch="yes")': "isBranch takes True or False",
    'g.instruction("X", ins=[GPR])': "ins takes a dict by operand name, not list",
    'g.instruction("X", ins={"a": 3})': "type takes OperandType or str, not int",
    'g.instruction("X", ins={"a": A})': "unknown register class 'A'",
    'g.instruction("X", outs={"a": GPR}, ins={"a": GPR})': "X has two operands named 'a'",
    'g.instruction("X", uses="C")': "unknown register 'C'",
    'g.instruction("X", variadic=imm)': "variadic takes True or a register class",
    'g.instruction("X", "x $a")': "X has no operand 'a'; it has none",
    'g.instruction("X", "x", ins={"a": GPR})': "leaves out a of X, which has no tie and no default",
    'g.instruction("X", "x {a")': "leaves a brace open",
    'g.instruction("X", controlling=TypeVar("T"))': "no operand of X has type T",
    'g.instruction("X", ins={"a": TypeVar("T"), "b": Derived("half", TypeVar("U"))})': (
        "derived from U, which is not its controlling type variable"
    ),
    D_AND_S + 'ties={"x": "d"})': "X has no operand 'x'; it has d, s, t, i, p.a, p.b",
    D_AND_S + 'ties={"s": "t"})': "a tie joins one of outs and one of ins",
    D_AND_S + 'ties={"i": "d"})': "only registers can be tied",
    D_AND_S + 'ties={"p": "d"})': "different numbers of parts",
    D_AND_S + 'ties={"s": "d", "t": "d"})': "one of them is tied already",
    D_AND_S + 'early_clobber="s")': "only outs clobber early",
    'g.instruction("X", ins={"a": Immediate("imm")})': "duplicate operand type name 'imm'",
    'g.instruction("X", ins={"a": Immediate("i", range(0))})': "a rising range that is not empty",
    'g.instruction("X", ins={"a": Immediate("i", range(1 << 64))})': "do not fit",
    'g.instruction("X", ins={"a": Immediate("i", range(0, 1 << 40, 4))})': "drop the step",
    'g.instruction("X", ins={"a": Immediate("i", range(2), default=2)})': "not among its values",
    'g.instruction("X", ins={"a": Immediate("i", role="mem")})': "unknown role 'mem'",
    'g.instruction("X", ins={"a": Compound("c", {"p": pair})})': "pair cannot stand here",
    'g.instruction("X", "x $a", ins={"a": Compound("c", {"p": GPR}, "()")})': "must spell $p",
    'isa.alias("x", "OPP")': "unknown instruction 'OPP'; did you mean OP?",
    'isa.alias("x $d, $s", OP)': "leaves out i of OP",
    'isa.alias("x $d, $s", OP, {"i": 8})': "operand i of OP cannot hold 8",
    'isa.alias("x $d, $i", OP, {"s": "C"})': "operand s of OP cannot hold 'C'",
    'isa.alias("x $d, $i", OP, {"s": "$q"})': "the value $q, which it does not spell",
    'isa.alias("x $d, $s, $i", OP, {"s": A})': "$s is spelled, and s is given another value",
    'isa.target(); isa.register("C")': "declared after isa.target()",
}


def problems_of(tmp_path, lines):
    path = tmp_path / "toy.py"
    path.write_text(f"{PRELUDE}{textwrap.dedent(lines)}\nmodel = Model(isa.target())\n")
    with pytest.raises(SchedpredError) as caught:
        load_model(path)
    assert all(problem.location.file == str(path) for problem in caught.value.problems)
    return caught.value.problems


@pytest.mark.parametrize("line", MISTAKES)
def test_a_mistake_is_named_at_its_line(tmp_path, line):
    problem = problems_of(tmp_path, line)[0]
    assert MISTAKES[line] in problem.message
    assert problem.location.line == 7


def test_one_run_shows_every_mistake(tmp_path):
    lines = ['isa.alias("x", "OPP")', 'g.instruction("X", uses="C")', 'isa.register("A")']
    problems = problems_of(tmp_path, "\n".join(lines))
    assert [problem.location.line for problem in problems] == [7, 8, 9]
    assert problems[2].notes[0].location.line == 4


def test_only_a_python_target_has_its_enums_emitted(cli):
    result = cli("emit", "--model", "znver", "--format", "enums")
    assert result.returncode == 2
    assert "for a target described in Python" in result.stderr


@pytest.mark.parametrize("name", ["xor", "template", "operator", "NUM_TARGET_REGS"])
def test_a_name_that_the_emitted_enums_cannot_have_is_refused(name):
    isa = Isa("Tiny")
    isa.group("all").instruction(name)
    with pytest.raises(SchedpredError, match=f"'{name}' is taken in C"):
        isa.target()
