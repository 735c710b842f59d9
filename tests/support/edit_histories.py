"""Random edits to a target of three CPUs, whose files use each other's records."""

import random
from copy import deepcopy
from dataclasses import dataclass

MODELS = "ABC"
WRITES = ["WriteALU", "WriteMul", "WriteLoad"]
OPCODES = ["ADD", "SUB", "MUL", "XOR", "LD", "NOP", "NOP2"]
PREDICATES = [
    "MCSchedPredicate<CheckNumOperands<3>>",
    "MCSchedPredicate<CheckNumOperands<0>>",
    "MCSchedPredicate<FalsePred>",
    "SchedPredicate<[{x}]>",
]
INSTRUCTIONS = """
def Unit : FuncUnit;
def Simple : InstrItinClass;
def ReadALU : SchedRead;
def Both : WriteSequence<[WriteALU, WriteMul]>;
multiclass Alias<SchedWrite match, SchedWrite alias> { def : SchedAlias<match, alias>; }
def ADD : Instruction { let SchedRW = [WriteALU]; }
def SUB : Instruction { let SchedRW = [WriteALU]; let Itinerary = Simple; }
def MUL : Instruction { let SchedRW = [WriteMul]; }
def XOR : Instruction { let SchedRW = [WriteALU, ReadALU]; }
def LD : Instruction { let SchedRW = [WriteLoad]; }
def NOP : Instruction;
def NOP2 : Instruction;
"""


@dataclass
class CpuFile:
    figures: list[int]
    complete: int
    strict: int
    # Within the model's `let`, and after it.
    own: list[str]
    loose: list[str]

    def text(self, m):
        n = iter(self.figures)
        lines = [
            f"def {m}Itineraries : ProcessorItineraries<[Unit], [],",
            f"  [InstrItinData<Simple, [InstrStage<{next(n)}, [Unit]>]>]>;",
            f"def {m}Model : SchedMachineModel {{ let CompleteModel = {self.complete};",
            f"  let Itineraries = {m if m == 'A' else 'No'}Itineraries;",
            f"  let FullInstRWOverlapCheck = {self.strict}; }}",
            f"class {m}Write<int n> : SchedWriteRes<[]> {{",
            f"  let Latency = n; let SchedModel = {m}Model; }}",
            f"def {m}Test : MCSchedPredicate<CheckNumOperands<{next(n)}>>;",
            f"def {m}Free : ProcResource<{next(n)}>;",
            f"let SchedModel = {m}Model in {{",
            f"def {m}Port : ProcResource<{next(n)}>;",
            *(
                f"def {m}W{i} : SchedWriteRes<[{m}Port]> {{ let Latency = {next(n)}; }}"
                for i in range(2)
            ),
            *(f"def : WriteRes<{w}, [{m}Port]> {{ let Latency = {next(n)}; }}" for w in WRITES),
            f"def : ReadAdvance<ReadALU, {next(n)}>;",
            f"def {m}Variant : SchedWriteVariant<[",
            f"  SchedVar<{m}Test, [{m}W0]>, SchedVar<NoSchedPred, [{m}W1]>]>;",
        ]
        return "\n".join([*lines, *self.own, "}", *self.loose, ""])


class History:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self._defs = 0
        self.first = {m: self._file(m) for m in MODELS}

    def _file(self, m):
        r = self.random
        figures = [r.randint(1, 4) for _ in range(10)]
        own = [self._statement(m) for _ in range(3)]
        return CpuFile(figures, r.randrange(2), int(r.random() < 0.8), own, [])

    def _statement(self, m):
        r = self.random
        self._defs += 1
        new = f"{m}Def{self._defs}"
        # It may be the model itself.
        other = r.choice(MODELS[: MODELS.index(m) + 1])
        writes = [f"{m}W0", f"{m}W1", f"{m}Write<{r.randrange(2)}>"] * 2
        writes += [*WRITES, "Both", f"{other}W0", f"{other}Variant", f"{other}Write<1>"]
        one, two = r.choice(writes), r.choice(writes)
        test = r.choice([*PREDICATES, f"{other}Test"])
        last = r.choice(["NoSchedPred", "NoSchedPred", r.choice(PREDICATES)])
        opcodes = ", ".join(r.sample(OPCODES, r.choice([1, 1, 2])))
        match = r.choice([*WRITES, "Both"])

        def rule(listed):
            return f"def : InstRW<[{listed}], (instrs {opcodes})>;"

        variant = f"SchedWriteVariant<[SchedVar<{test}, [{one}]>, SchedVar<{last}, [{two}]>]>"
        resource = f"{other}{r.choice(['Port', 'Free'])}"
        return r.choice(
            [
                rule(one),
                rule(one),
                rule(f"{one}, {two}"),
                f"def : InstRW<[{one}], (instrs {r.choice(['NOP', 'NOP2'])})>;",
                f'def : InstRW<[{one}], (instregex "{r.choice(["A.D", "MUL|MULX", "ZZ"])}")>;',
                f"def {new} : {variant};\n{rule(new)}",
                rule(variant),
                rule(f"WriteSequence<[WriteALU, {one}], {r.randint(1, 2)}>"),
                f"def : SchedAlias<{match}, {one}>;",
                f"defm : Alias<{match}, {one}>;",
                f"def : ItinRW<[{one}], [Simple]>;",
                f"def {new} : SchedReadAdvance<1, [{one}]>;\n{rule(f'{two}, {new}')}",
                f"def {new} : SchedWriteRes<[{resource}]>;\n{rule(new)}",
                f"def {new} : ProcResource<1> {{ let Super = {resource}; }}",
                f"def : ProcResource<{r.randint(1, 2)}>;",
                f"def : ProcResGroup<[{m}Port, {resource}]>;",
                f"def : IsZeroIdiomFunction<[DepBreakingClass<[{opcodes}], TruePred>]>;",
                f"def : RetireControlUnit<{r.randint(1, 2)}, 1>;",
                "// A comment.\n",
            ]
        )

    def edited(self, files):
        r, files = self.random, deepcopy(files)
        for m in r.sample(MODELS, r.choice([1, 1, 1, 2])):
            file = files[m]
            kinds = {"add": 6, "remove": 5, "shuffle": 2, "figure": 5, "flag": 1, "loose": 1}
            match r.choices(list(kinds), list(kinds.values()))[0]:
                case "remove" if file.own:
                    file.own.pop(r.randrange(len(file.own)))
                case "shuffle":
                    r.shuffle(file.own)
                case "figure":
                    file.figures[r.randrange(len(file.figures))] = r.randint(1, 6)
                case "flag":
                    file.complete, file.strict = r.randrange(2), r.randrange(2)
                case "loose":
                    text = self._statement(m)
                    file.loose = [] if file.loose or "Idiom" in text else [text]
                case _:
                    file.own.insert(r.randint(0, len(file.own)), self._statement(m))
        return files
