"""Fuzzes what `check` reads in records: the alternatives of an instregex, and a CondString."""

import sys

import atheris

with atheris.instrument_imports(
    include=["schedpred.check.alternatives", "schedpred.sema.availability"]
):
    from schedpred.check.alternatives import alternatives
    from schedpred.sema.availability import Availability
    from schedpred.target.description import Feature, Predicate, Processor, Target


def test_one_input(data):
    text = data.decode(errors="replace")
    for each in alternatives(text):
        assert each.replaced(each.text) == text
    target = Target(
        name="T",
        namespace="T",
        opcodes={},
        registers={},
        register_classes={},
        features={"a": Feature(field="HasA", value="true")},
        processors={"cpu": Processor(1, ("a",))},
        requirements={"OP": ("P",)},
        predicates={"P": Predicate(text)},
    )
    assert Availability(target).can_run("cpu", "OP") in (True, False, None)


if __name__ == "__main__":
    atheris.Setup(sys.argv, test_one_input)
    atheris.Fuzz()
