"""The reader of llvm-tblgen's printed records, with its JSON as the oracle."""

import json
import random
import re

import pytest

from schedpred.frontend.td import records
from schedpred.frontend.td.instructions import digest, spelled
from schedpred.frontend.td.records import read_records
from schedpred.frontend.td.sets import members
from schedpred.frontend.td.values import MAX_NESTING, Dag, parse_value
from schedpred.support.errors import SchedpredError
from schedpred.target.instregex import Matcher
from support.generated import TOY, tblgen

AWKWARD = r"""
def op; def other;
class Base { int Number = -5; }
class Derived : Base;
def Empty;
def Plain : Derived {
  field bits<4> Bits = 0b1010;
  bits<2> Open = {1, ?};
  int Unset = ?;
  int Huge = 0xffffffffffffffff;
  list<list<int>> Nested = [[1, 2], [], [3]];
  list<bits<2>> Masks = [0b01, 0b10];
  dag Tree = (op:$name other:$a, ?:$b, (op 1, "s"):$c, [1, 2], ?);
  list<string> Mixed = [[{x}], "y, z", "[(]", ""];
}
def Quoted {
  string Quotes = "a\"b\"; c";
  string Lines = "one\ntwo\t\\";
  string Accent = "é";
  string LikeARecord = "x\n}\ndef Fake {\n";
  code Code = [{
  int Lines = 5;
}
def AlsoFake {
  return a[0];
}];
  int After = 7;
}
def Z9; def Z10;
"""
HEAD = b"x\n------------- Defs -----------------\n"


def from_json(value, kind=""):
    if isinstance(value, list) and kind.startswith("bits"):
        known = all(each in (0, 1) for each in value)
        return sum(bit << place for place, bit in enumerate(value)) if known and value else None
    if isinstance(value, list):
        return tuple(from_json(each, kind.removeprefix("list<")) for each in value)
    if isinstance(value, dict) and value["kind"] == "dag":
        arguments = tuple(from_json(each, "bits" * _is_bits(each)) for each, _ in value["args"])
        names = tuple(name or "" for _, name in value["args"])
        return Dag(value["operator"]["def"], arguments, names)
    return value["def"] if isinstance(value, dict) else value


def _is_bits(argument):
    return isinstance(argument, list) and argument != [1, 2] and set(map(str, argument)) <= {*"01"}


def assert_read_as_json(llvm, root, wanted):
    dump = json.loads(tblgen(llvm, root, "-dump-json"))
    text, seeded = tblgen(llvm, root, "-print-records").encode(), random.Random(1)
    cuts = sorted(seeded.sample(range(len(text)), 300))
    found = list(read_records(text[a:b] for a, b in zip([0, *cuts], [*cuts, None], strict=True)))
    assert [each.name for each in found] == sorted(name for name in dump if name[0] != "!")
    compared = [each for each in found if wanted(each)]
    for record in compared:
        fields = {k: v for k, v in dump[record.name].items() if k[0] != "!"}
        assert set(record.classes) == set(dump[record.name]["!superclasses"])
        for name, value in fields.items():
            kind = re.search(rf"(\S+) {name} = ", record.body.decode())[1]
            fresh = records.Record(record.name, record.classes, record.body)
            assert fresh.value(name) == from_json(value, kind), (record.name, name)
        assert record.fields.keys() == fields.keys()
        if "Instruction" in record.classes:
            inst = digest(record)
            assert spelled(inst.assembly) == fields["AsmString"]
            assert spelled(inst.ins) == from_json(fields["InOperandList"])
            set_bits = {k for k, v in fields.items() if v == 1 and f" bit {k} " in str(record.body)}
            assert {each.decode() for each in inst.attributes} == set_bits
    return len(compared)


def test_awkward_values_are_read_as_the_json_has_them(llvm, tmp_path):
    (tmp_path / "awkward.td").write_text(AWKWARD, encoding="utf-8")
    assert assert_read_as_json(llvm, tmp_path / "awkward.td", lambda _: True) == 7


def test_a_target_is_read_as_the_json_has_it(llvm):
    own = {"Inst", "MCInstPredicate", "SchedReadWrite", "InstRW", "RegisterClass", "InstAlias"}
    assert assert_read_as_json(llvm, TOY, lambda each: own.intersection(each.classes)) > 80


def test_a_string_that_looks_like_a_field_is_refused():
    text = HEAD + b'def A {\n  string S = "a";\n  int N = 1;\n  string S = "b";\n  int N = 2;\n}\n'
    (record,) = read_records([text])
    with pytest.raises(SchedpredError, match="A: a string in it looks like a field"):
        record.value("N")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (b"", "printed no records"),
        (HEAD + b"def A {\n  int N = 1;\n", "end midway"),
        (HEAD + b"def A\n}\n", "where a record should start"),
        (HEAD + b"def A {\n  code C = [{" + b"x" * 3000, "larger than"),
    ],
    ids=range(4),
)
def test_broken_output_is_refused(text, message, monkeypatch):
    monkeypatch.setattr(records, "MAX_RECORD_BYTES", 2000)
    with pytest.raises(SchedpredError, match=message):
        list(read_records([text]))


@pytest.mark.parametrize("text", ["", "(", "()", "[1]]", "1 2", "[" * (MAX_NESTING + 1)])
def test_broken_values_are_refused(text):
    with pytest.raises(SchedpredError, match=r"cannot read the value|nests more than 200"):
        parse_value(text)


OPCODES = sorted(["ADD", "ADD8", "ADDrr", "AD", "I7", "VADDrr", "ZZ1", "d1", "A1"])


@pytest.mark.parametrize(
    ("pattern", "found"),
    [
        ("ADD", "ADD ADD8 ADDrr"),
        ("ADD$", "ADD"),
        ("ADD?$", "AD ADD"),
        ("V?ADDr{2}", "ADDrr VADDrr"),
        ("(V?)ADD(8|rr)", "ADD8 ADDrr VADDrr"),
        ("ZZ|7", "ZZ1"),
        ("^ZZ|7", "I7 ZZ1"),
        ("A.*[[:digit:]]", "A1 ADD8"),
        (r"\d", "d1"),
        ("[|(I]7", "I7"),
        ("add", ""),
    ],
)
def test_instregex_is_a_posix_prefix_match(pattern, found):
    assert Matcher(OPCODES).matching(pattern) == found.split()


def test_literal_text_never_rules_a_match_out():
    seeded = random.Random(1)
    atoms = ["A", "D", "D", "r", "8", "V", "(V|A)", "(rr|8)", "(D(D|8))", "[AD]", "[^A]", "."]
    for _ in range(2000):
        parts = (
            seeded.choice(atoms) + seeded.choice(["", "", "?", "*", "+", "{0,2}"]) for _ in "123"
        )
        pattern = seeded.choice(["", "", "", "|"]).join(parts)
        assert Matcher(OPCODES).matching(pattern) == list(
            filter(re.compile(pattern).match, OPCODES)
        )


@pytest.mark.parametrize("text", ['(sequence "R%u", 0, 99999999)', "(decimate A, 0)", "(other A)"])
def test_bad_set_expressions_are_refused(text):
    with pytest.raises(SchedpredError, match="cannot read the"):
        members(parse_value(text), lambda name: [name])
