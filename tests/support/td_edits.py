"""Seeded edits of TableGen text, of which some break the build. They know nothing of `check`."""

import re
import subprocess

_STATEMENT = re.compile(r"^[ \t]*defm?\b[^;{}]*(?:;|\{[^{}]*\})", re.M)
_MODEL = re.compile(r"let SchedModel = (\w+) in\s+\{")


class Edits:
    """Each public method gives the text of a model's file with one edit, or None."""

    def __init__(self, text, random):
        self._text = text = re.sub(r"//.*", "", text)
        self._random = random
        self._block = random.choice(list(_MODEL.finditer(text)))
        following = _MODEL.search(text, self._block.end())
        self._span = self._block.end(), following.start() if following else len(text)
        self._model = self._block[1]

    @classmethod
    def kinds(cls):
        return [name for name in vars(cls) if not name.startswith("_") and name != "kinds"]

    def _find(self, pattern, everywhere=False):
        span = (0, len(self._text)) if everywhere else self._span
        return list(re.compile(pattern).finditer(self._text, *span))

    def _name(self, pattern, everywhere=False):
        found = self._find(pattern, everywhere)
        return self._random.choice(found)[1] if found else "Missing"

    def _unit(self):
        return self._name(r"def\s+(\w+)\s*:\s*ProcResource<", self._random.random() < 0.15)

    def _own_write(self):
        return self._name(r"def\s+(\w+)\s*:\s*SchedWriteRes<", self._random.random() < 0.15)

    def _write(self):
        return self._name(r"(?:\bWriteRes|SchedAlias)<\s*(\w+)")

    def _opcode(self):
        return self._name(r"\(instrs\s+(\w+)")

    def _replace(self, pattern, replacement, everywhere=False):
        if not (found := self._find(pattern, everywhere)):
            return None
        match = self._random.choice(found)
        new = replacement(match) if callable(replacement) else match.expand(replacement)
        return self._text[: match.start()] + new + self._text[match.end() :]

    def _statement(self, pattern, replacement):
        found = [each for each in self._find(_STATEMENT) if re.search(pattern, each[0])]
        if not found:
            return None
        match = self._random.choice(found)
        return self._text[: match.start()] + replacement(match[0]) + self._text[match.end() :]

    def _add(self, *choices, outside=""):
        added = self._random.choice(choices)
        return f"{self._text}\n{outside}\nlet SchedModel = {self._model} in {{\n{added}\n}}\n"

    def delete_a_rule(self):
        return self._statement(r"def\s*:\s*(InstRW|ItinRW)", lambda _: "")

    def delete_a_definition(self):
        return self._statement(r"def\s*:\s*(WriteRes|ReadAdvance|SchedAlias)", lambda _: "")

    def repeat_a_rule(self):
        return self._statement(r"def\s*:\s*(InstRW|ItinRW)", lambda text: f"{text}\n{text}")

    def repeat_a_definition(self):
        kinds = r"def\s*:\s*(WriteRes|ReadAdvance|SchedAlias)"
        return self._statement(kinds, lambda text: f"{text}\n{text}")

    def list_an_opcode_again(self):
        return self._replace(r"\(instrs\s+", rf"\g<0>{self._opcode()}, ")

    def rule_for_one_opcode_of_a_pattern(self):
        start = self._name(r'instregex\s+"\^?([^"]+)"').split("$")[0]
        narrowed = re.sub(r"\((\w+)\|[\w|]*\)", r"\1", start)
        return self._add(f'def : InstRW<[{self._own_write()}], (instregex "^{narrowed}$")>;')

    def misspell_a_pattern(self):
        def misspelt(match):
            place = self._random.randrange(len(match[2]))
            return match[1] + match[2][:place] + re.sub(r"\w", "q", match[2][place:], count=1)

        return self._replace(r'(instregex\s+")([^"]+)', misspelt)

    def widen_a_pattern(self):
        return self._replace(r'(instregex\s+"\^?\w*)[^"]*', r"\1")

    def empty_a_list(self):
        return self._replace(r"\(instrs [^()]*\)", "(instrs)")

    def other_write(self):
        write = self._random.choice([self._own_write, self._write])()
        return self._replace(r"(InstRW<\[\s*)\w+", rf"\g<1>{write}")

    def other_resource(self):
        return self._replace(r"(WriteRes<[\w\s,]*\[\s*)\w+", rf"\g<1>{self._unit()}")

    def cycles(self):
        release, acquire = (
            [self._random.randrange(low, 3) for _ in range(self._random.choice([1, 1, 1, 2]))]
            for low in (0, -1)
        )
        fields = self._random.choice(
            [
                f"let ReleaseAtCycles = {release};",
                f"let AcquireAtCycles = {acquire};",
                f"let ReleaseAtCycles = {release}; let AcquireAtCycles = {acquire};",
            ]
        )
        write = f"def Seeded : SchedWriteRes<[{self._unit()}]> {{ {fields} }}"
        if self._random.random() < 0.2:
            return self._add(write)
        return self._statement(
            r"def\s*:\s*InstRW<\[\s*\w",
            lambda text: write + "\n" + re.sub(r"\[\s*\w+", "[Seeded", text, count=1),
        )

    def add_a_group(self):
        units = {self._unit() for _ in range(3)}
        return self._add(f"def Seeded : ProcResGroup<[{', '.join(sorted(units))}]>;")

    def add_an_alias(self):
        return self._add(
            f"def : SchedAlias<{self._write()}, {self._own_write()}>;",
            f"def : SchedAlias<{self._write()}, {self._write()}>;",
            f"def : SchedAlias<{self._own_write()}, {self._own_write()}>;",
            f"def : SchedAlias<{self._write()}, NoReadAdvance>;",
            f"def : SchedAlias<{self._write()}, SeededWrite>;",
            f"def : SchedAlias<SeededWrite, {self._own_write()}>;",
            outside="def SeededWrite : SchedWrite;",
        )

    def add_an_advance(self):
        write = self._random.choice([self._own_write(), self._write(), "SeededWrite"])
        return self._add(
            f"def Seeded : SchedReadAdvance<1, [{write}]>;", outside="def SeededWrite : SchedWrite;"
        )

    def use_a_new_write_or_read(self):
        item = self._random.choice(
            [
                "SchedWrite",
                "SchedRead",
                "SchedReadAdvance<1>",
                f"WriteSequence<[{self._own_write()}], 2>",
                f"WriteSequence<[{self._own_write()}], 0>",
            ]
        )
        return self._statement(
            r"def\s*:\s*InstRW<\[\s*\w",
            lambda text: f"def Seeded : {item};\n" + text.replace("]", ", Seeded]", 1),
        )

    def add_a_pipeline_part(self):
        return self._add(
            "def Seeded : RetireControlUnit<8, 2>;",
            f"def Seeded : LoadQueue<{self._unit()}>;",
            f"def Seeded : StoreQueue<{self._unit()}>;",
            "def Seeded : RegisterFile<0>;",
            "def Seeded : RegisterFile<8>;",
        )

    def flip_a_flag(self):
        opposite = {"0": "1", "1": "0", "true": "false", "false": "true"}
        return self._replace(
            r"(let (?:CompleteModel|FullInstRWOverlapCheck) = )(\w+)",
            lambda match: match[1] + opposite[match[2]],
            everywhere=True,
        )

    def add_outside_any_model(self):
        spare = "def SeededModel : SchedMachineModel { let CompleteModel = 0; }\n"
        used = spare + 'def : ProcessorModel<"seeded", SeededModel, []>;\n'
        again = f'def : ProcessorModel<"seeded", {self._model}, []>;\n'
        added = self._random.choice(
            [
                "def Seeded : SchedWriteRes<[]>;",
                "def Seeded : SchedReadAdvance<1>;",
                "def Seeded : ProcResource<1>;",
                spare,
                used,
                again,
                again * 2,
                used + "let SchedModel = SeededModel in def Seeded : ProcResource<1>;",
                used + "let SchedModel = SeededModel in def Seeded : SchedWriteRes<[]>;",
                spare + "let SchedModel = SeededModel in def Seeded : SchedWriteRes<[]>;",
            ]
        )
        return f"{self._text}\n{added}\n"


def tblgen(program, action, root, include):
    """Whether llvm-tblgen succeeds, and its first error."""
    command = [program, action, "-I", root.parent, "-I", include, root, "-o", "/dev/null"]
    run = subprocess.run(command, capture_output=True, text=True, errors="replace")
    errors = [line for line in run.stderr.splitlines() if "error" in line]
    return run.returncode == 0, (errors or [f"exit status {run.returncode}"])[0]
