"""`--on`: reads the user's code as each CPU that changes would."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from schedpred.decode import DecodeOptions, decode, depends_on_cpu
from schedpred.decode.source import rereadable
from schedpred.decode.subtargets import by_instruction_set, options_for_cpus
from schedpred.diff.impact import Impact
from schedpred.diff.results import Comparison
from schedpred.sema.binding import BoundModel
from schedpred.support.errors import SchedpredError


def impact_on(
    files: Sequence[Path],
    comparison: Comparison,
    old: BoundModel,
    new: BoundModel,
    llvm_bin: Path | None,
) -> Impact:
    target, impact = new.target, Impact(comparison, old, new)
    changes = [
        *(each.cpus for each in comparison.changes),
        *(each.cpus for each in comparison.fusions.changes),
    ]
    named = sorted(set[str]().union(*changes)) or comparison.cpus
    cpus: Sequence[str | None] = named or (None,)
    sources: list[tuple[str, Path | bytes]] = [(str(each), each) for each in files]
    groups = by_instruction_set(target, cpus)
    if groups[1:]:
        sources = [(str(each), rereadable(each, str(each))) for each in files]
    apart = bool(groups[1:]) and any(depends_on_cpu(target, each, None) for _, each in sources)
    given = DecodeOptions(llvm_bin=llvm_bin, for_fusions=bool(comparison.fusions.changes))
    for name, source in sources:
        refusals, is_first = [], True
        for group in groups if apart else [cpus]:
            batches = decode(target, source, None, options_for_cpus(target, given, group), name)
            try:
                read = list(batches) if apart else batches
                # A fusion sees no difference between encodings, so one reading serves them all.
                counted = impact.fusions.counted(read) if is_first else read
                counts = Counter(item.inst for batch in counted for item in batch.items)
            except SchedpredError as error:
                refusals.append(error)
            else:
                impact.add(name, counts, frozenset(map(str, group)) if apart else None)
                is_first = False
        # Some CPUs may lack the instruction set that the file is in.
        if is_first:
            raise refusals[0]
    return impact
