"""Seeded edits to the text of TableGen scheduling files, such as patches make."""

import re

# Renaming puts one of these before a name, which also moves it in llvm-tblgen's order.
MARKS = ("Aaq", "Zzq")
_NAME = r"[A-Za-z_]\w*"
_STATEMENT_END = r"[^;{}]*(?:;|\{[^{}]*\})"
_WRITE_RES = rf"def *(?:{_NAME} *)?: *(?:Sched)?WriteRes<"


def unrenamed(text):
    return re.sub("|".join(MARKS), "", text)


class Editor:
    """Each edit returns the new text of one file, or None if the file has no place for it."""

    def __init__(self, random, text):
        self.random, self.text = random, text
        # Searched in place of the text, so that no edit falls into a comment or a string.
        hidden = r'//[^\n]*|/\*.*?\*/|(?<=")[^"\n]*(?="[,)>\s#])|\[\{.*?\}\]'
        self.code = re.sub(hidden, lambda m: re.sub(r"[^\n]", " ", m[0]), text, flags=re.S)

    def _pick(self, pattern):
        found = list(re.finditer(pattern, self.code, re.M))
        return self.random.choice(found) if found else None

    def _replace(self, pattern, change):
        """Changes the first group of one match."""
        if (match := self._pick(pattern)) is None:
            return None
        new = change(self.text[match.start(1) : match.end(1)])
        return (
            None if new is None else self.text[: match.start(1)] + new + self.text[match.end(1) :]
        )

    def _bump(self, pattern):
        return self._replace(pattern, lambda n: str(int(n) + self.random.choice([1, 1, 2, 27])))

    def _defs(self, classes):
        return re.findall(rf"\bdef +({_NAME}) *: *(?:{classes})\b", self.code)

    def _swap(self, before, names, after=""):
        """One of the names for another."""
        if len(names) < 2:
            return None
        pattern = rf"{before}\b({'|'.join(names)})\b{after}"
        return self._replace(
            pattern, lambda old: self.random.choice([n for n in names if n != old])
        )

    def _list(self, pattern, change):
        def changed(text):
            items = text.split(",")
            return ",".join(change(items)) if len(items) > 1 and "/" not in text else None

        return self._replace(pattern, changed)

    def _without_one(self, items):
        dropped = self.random.randrange(len(items))
        return items[:dropped] + items[dropped + 1 :]

    def _shuffled(self, items):
        return self.random.sample(items, len(items))

    def _writes_in(self, pattern):
        names = (n for each in re.findall(pattern, self.code) for n in re.findall(_NAME, each))
        return sorted({name for name in names if re.search("Wr|^P10W|^P9_|^WLat", name)})

    def latency(self):
        return self._bump(r"(?:\bLatency *= *|WriteRes\w*<\w+, *\[[\w, ]*\], *)(\d+)\b")

    def micro_ops(self):
        return self._bump(r"\bNumMicroOps *= *(\d+)\b")

    def release_cycles(self):
        return self._bump(r"(?:ReleaseAtCycles *= *|WriteRes\w*<[^;>]*\], *\d+, *)\[ *(\d+)\b")

    def acquire_cycles(self):
        pattern = rf"^ *(){_WRITE_RES}(?:\w+, *)?\[\w+\]>"
        return self._replace(pattern, lambda _: "let AcquireAtCycles = [1] in ")

    def port(self):
        return self._swap(r"WriteRes\w*<[^;>]*", self._defs("ProcResource|ProcResGroup"))

    def flag(self):
        flag = self.random.choice(["BeginGroup", "EndGroup", "SingleIssue", "RetireOOO"])
        return self._replace(rf"^ *(){_WRITE_RES}", lambda _: f"let {flag} = 1 in ")

    def unsupported(self):
        return self._replace(rf"^ *(){_WRITE_RES}", lambda _: "let Unsupported = 1 in ")

    def read_advance(self):
        return self._bump(r"(?:\bReadAdvance<\w+, *|SchedReadAdvance<)(\d+)\b")

    def valid_writes(self):
        pattern = r"ReadAdvance<[^;\[]*\[([\w,\s]+)\]"
        return self._list(pattern, self._without_one) or self._replace(
            pattern,
            lambda old: f"{old}, {self.random.choice(self._defs('SchedWriteRes') or [old])}",
        )

    def instrw_write(self):
        return self._swap(r"InstRW<\[[^\]]*", self._writes_in(r"InstRW<\[([^\]]*)"))

    def instrw_removed(self):
        return self._replace(r"^ *(def *: *InstRW<[^;]*;)", lambda _: "")

    def instrw_opcode(self):
        return self._list(r"InstRW<[^;]*\(instrs\s([\w,\s]+)\)>", self._without_one)

    def alias(self):
        return self._swap(r"SchedAlias<\w+, *", self._writes_in(r"SchedAlias<\w+, *(\w+)"))

    def arm_write(self):
        arm = r"SchedVar<[^\[;]*\["
        return self._swap(arm, self._writes_in(arm + r"([^\]]*)"))

    def arm_predicate(self):
        names = sorted(set(re.findall(r"SchedVar<(\w+),", self.code)) - {"NoSchedPred"})
        return self._swap("SchedVar<", names, ",")

    def arm_removed(self):
        return self._replace(r"(SchedVar<\w+, *\[[\w, ]*\]>,)", lambda _: "")

    def stage_cycles(self):
        return self._bump(r"InstrStage<(\d+)")

    def stage_unit(self):
        return self._swap(r"InstrStage<\d+, *\[[^\]]*", self._defs("FuncUnit"))

    def operand_cycles(self):
        return self._bump(r">\],\s*\[(?:\d+, *)?(\d+)")

    def bypass(self):
        return self._swap(r"\d\],\s*\[[\w, ]*", [*self._defs("Bypass"), "NoBypass"])

    def model_field(self):
        fields = "IssueWidth|MicroOpBufferSize|LoadLatency|HighLatency|MispredictPenalty"
        return self._bump(rf"let (?:Loop)?(?:{fields}) *= *(\d+)\b")

    def model_flag(self):
        flipped = {"0": "1", "1": "0", "true": "0", "false": "1"}
        return self._replace(r"let PostRAScheduler *= *(\w+)", flipped.get)

    def units(self):
        return self._bump(r"ProcResource<(\d+)>")

    def buffer_size(self):
        return self._bump(r"\bBufferSize *= *(\d+)\b")

    def group_member(self):
        return self._list(r"ProcResGroup<\[([\w,\s]+)\]>", self._without_one)

    def super_removed(self):
        return self._replace(r"(let Super *= *\w+ *(?:;|in))", lambda _: "")

    def register_file(self):
        return self._bump(r"RegisterFile<(?:[^;\]]*\],\s*\[)??\s*(\d+)")

    def retire_unit(self):
        return self._bump(r"RetireControlUnit<(?:[\w.]+, *)?(\d+)")

    def queue(self):
        return self._replace(r"^ *(def *\w* *: *(?:Load|Store)Queue<\w+>;)", lambda _: "")

    def cpu_model(self):
        processor = r'(?:ProcessorModel|ProcModel)<" *",\s*'
        return self._swap(processor, sorted(set(re.findall(processor + r"(\w+Model)", self.code))))

    def opcode_write(self):
        return self._swap(r"Sched<\[", self._writes_in(r"Sched<\[(\w+)[,\]]"), r"[,\]]")

    def reordered_list(self):
        pattern = r"(?:ProcResGroup<\[|\(instrs\s|ReadAdvance<[^;\[]*\[|InstrStage<\d+, *\[)"
        return self._list(pattern + r"([\w,\s]+)[\])]", self._shuffled)

    def reordered_statements(self):
        statement = rf"def *: *(?:InstRW|WriteRes|SchedAlias)<{_STATEMENT_END}"
        if (match := self._pick(rf"(?<=[;}}])\s*^ *({statement})\s*({statement})")) is None:
            return None
        (a, b), (c, d), text = match.span(1), match.span(2), self.text
        return text[:a] + text[c:d] + text[b:c] + text[a:b] + text[d:]

    def renamed(self, elsewhere):
        """Renames the ports, writes and reads that no other file names."""
        kinds = r"ProcRes\w+|Sched(?:Write|Read)\w+|WriteSequence|FuncUnit|Bypass|RegisterFile"
        names = {name for name in self._defs(kinds) if name not in elsewhere}
        # A name may also be pasted together from strings.
        names = {n for n in sorted(names) if not re.search(r"!cast<(?!Instr)|\bNAME\b", self.code)}
        marks = {name: self.random.choice(MARKS) for name in sorted(names)}
        return re.sub(_NAME, lambda m: marks.get(m[0], "") + m[0], self.text) if marks else None


NEUTRAL = ("reordered_list", "reordered_statements")
KINDS = [name for name in vars(Editor) if not name.startswith("_") and name != "renamed"]
