"""Seeded scheduling models that use every construct, to append to the Mini target."""

from random import Random

WRITES = ["WriteALU", "WriteMul", "WriteVec", "WriteLoad", "WriteStore", "WriteBase"]
READS = ["ReadALU", "ReadAddend", "ReadAfterLoad"]
ITINERARY_CLASSES = ["IIC_A", "IIC_B", "IIC_C"]
CONDITIONS = ["p0", "p1", "p2"]
OPCODES = [f"OP{n}" for n in range(24)]


def listed(items):
    return f"[{', '.join(map(str, items))}]"


def random_target_part(seed, models):
    random = Random(seed)
    lines = [
        *(f"def {name} : InstrItinClass;" for name in ITINERARY_CLASSES),
        *(f'def Is_{name} : SchedPredicate<"{name}">;' for name in CONDITIONS),
        "def WriteThrice : WriteSequence<[WriteALULoad, WriteBase], 3>;",
    ]
    own = [*WRITES, "WriteALULoad", "WriteThrice"]
    for opcode in OPCODES:
        operands = [
            *random.choices(own, k=random.randrange(3)),
            *random.choices([*READS, "ReadDefault"], k=random.randrange(3)),
        ]
        itinerary = random.choice([*ITINERARY_CLASSES, *["NoItinerary"] * 3])
        lines.append(
            f'def {opcode} : Inst<(outs), (ins), "", {listed(operands)}> '
            f"{{ let Itinerary = {itinerary}; let hasNoSchedulingInfo = true; }}"
        )
    for number in range(models):
        lines += _Model(random, f"M{number}").lines()
    return "\n".join(lines) + "\n"


class _Model:
    def __init__(self, random, name):
        self.random, self.name = random, name
        self.resources = [f"{name}{each}" for each in ("A", "B", "C", "Sub", "Top", "AB", "ABC")]

    def maybe(self, odds, text):
        return text if self.random.random() < odds else ""

    def write_body(self):
        random = self.random
        used = random.sample(self.resources, random.randrange(4))
        acquire = [random.randrange(3) for _ in used] if random.random() < 0.3 else []
        release = [random.randint(2, 6) for _ in used] if acquire or random.random() < 0.5 else []
        flags = ("BeginGroup", "EndGroup", "SingleIssue", "RetireOOO", "Unsupported")
        return (
            f"{listed(used)}> {{ let Latency = {random.randint(-1, 9)}; "
            f"let NumMicroOps = {random.randrange(4)}; let AcquireAtCycles = {listed(acquire)}; "
            f"let ReleaseAtCycles = {listed(release)}; "
            + "".join(self.maybe(0.08, f"let {flag} = true; ") for flag in flags)
            + "}"
        )

    def advance_body(self):
        random = self.random
        valid = random.sample(WRITES, random.randrange(3))
        tunables = [random.randint(-2, 2) for _ in valid] if random.random() < 0.5 else []
        unsupported = self.maybe(0.08, "let Unsupported = true;")
        return f"{random.randint(-2, 5)}, {listed(valid)}, {listed(tunables)}> {{ {unsupported} }}"

    def variant(self, kind, name, condition, pool):
        first, last = self.random.choices(pool, k=2)
        arms = f"SchedVar<Is_{condition}, [{first}]>, SchedVar<NoSchedPred, [{last}]>"
        return f"def {name} : Sched{kind}Variant<[{arms}]>;"

    def lines(self):
        random, m = self.random, self.name
        yield (
            f"def {m} : SchedMachineModel {{ let IssueWidth = {random.randint(1, 6)}; "
            "let CompleteModel = false; }"
        )
        yield f"let SchedModel = {m} in {{"
        yield f"def {m}Top : ProcResource<{random.randint(1, 4)}>;"
        yield f"def {m}A : ProcResource<{random.randint(1, 3)}> {{ let Super = {m}Top; }}"
        yield f"def {m}Sub : ProcResource<1> {{ let Super = {m}A; }}"
        yield from (f"def {m}{each} : ProcResource<{random.randint(1, 2)}>;" for each in "BC")
        yield f"def {m}AB : ProcResGroup<[{m}A, {m}B]>;"
        yield f"def {m}ABC : ProcResGroup<[{m}A, {m}B, {m}C]>;"
        plain = [f"{m}W{n}" for n in range(6)]
        yield from (f"def {name} : SchedWriteRes<{self.write_body()}" for name in plain)
        advances = [f"{m}R{n}" for n in range(3)]
        yield from (f"def {name} : SchedReadAdvance<{self.advance_body()}" for name in advances)
        parts = listed(random.choices([*plain, *WRITES], k=2))
        yield f"def {m}Sequence : WriteSequence<{parts}, {random.randint(1, 2)}>;"
        yield self.variant("Write", f"{m}Inner", "p0", plain)
        yield self.variant("Write", f"{m}Outer", "p1", [*plain, f"{m}Inner", f"{m}Sequence"])
        yield self.variant("Read", f"{m}Late", "p2", advances)
        for write in WRITES:
            # An alias beats a WriteRes.
            is_aliased = random.random() < 0.4
            if is_aliased:
                varying = [f"{m}Inner"] * 6 if write == "WriteStore" else []
                yield f"def : SchedAlias<{write}, {random.choice([*plain, *varying])}>;"
            if not is_aliased or random.random() < 0.3:
                yield f"def : WriteRes<{write}, {self.write_body()}"
        yield self.maybe(0.3, f"def : SchedAlias<WriteThrice, {random.choice(plain)}>;")
        for read in READS:
            if random.random() < 0.3:
                yield f"def : SchedAlias<{read}, {random.choice(advances)}>;"
            else:
                yield f"def : ReadAdvance<{read}, {self.advance_body()}"

        def operands():
            writes = random.choices([*plain, *WRITES, f"{m}Sequence"], k=random.randrange(3))
            writes += filter(None, [self.maybe(0.3, f"{m}Outer")])
            reads = random.choices([*advances, *READS, "ReadDefault"], k=random.randrange(3))
            reads += filter(None, [writes and self.maybe(0.2, f"{m}Late")])
            return listed([*writes, *reads])

        for each in random.sample(ITINERARY_CLASSES, random.randrange(3)):
            yield f"def : ItinRW<{operands()}, [{each}]>;"
        for opcode in random.sample(OPCODES, 10):
            chosen = random.choice([f"instrs {opcode}", f'instregex "{opcode}$"'])
            yield f"def : InstRW<{operands()}, ({chosen})>;"
        yield "}"
        yield f'def : ProcessorModel<"{m.lower()}", {m}, []>;'
