"""`schedpred show`: what a model holds, or all about one name."""

import re
from collections.abc import Callable, Collection, Iterable

from schedpred import ast
from schedpred.interpret.phrasing import count
from schedpred.language.node import walk
from schedpred.sema.binding import BoundModel
from schedpred.support.errors import SchedpredError, unknown_name
from schedpred.target.description import Target
from schedpred.view import fusion_pages, target_pages
from schedpred.view.model_pages import ModelPages, title_of
from schedpred.view.outline import Entry, listing, section
from schedpred.view.schedule_pages import SchedulePages

Page = Callable[[str], Entry]


def show(model: BoundModel, name: str | None = None, cpus: Iterable[str] = ()) -> list[Entry]:
    """A name of several kinds gets a page for each."""
    pages = ModelPages(model, cpus)
    if name is None:
        return _overview(pages)
    target = model.target
    kinds: dict[Page, Collection[str]] = {
        pages.cpu: target.processors,
        pages.sched_model: [each.declared.name for each in model.sched_models],
        pages.hook: model.hooks,
        pages.predicate: model.predicates,
        pages.variant: model.variants,
        lambda name: fusion_pages.fusion_page(model, name): model.fusions.names(),
        pages.opcode: target.opcodes,
        lambda name: target_pages.register(target, name): target.registers,
        lambda name: target_pages.register_class(target, name): target.register_classes,
        lambda name: target_pages.feature(target, name): target.features,
    }
    found = [page for page, names in kinds.items() if name in names]
    if not found:
        # These names are known only once every model is loaded.
        more = SchedulePages(pages.sched_models)
        kinds |= {more.read_write: more.read_writes, more.resource: more.resources}
        found = [page for page, names in kinds.items() if name in names]
    if not found:
        if spelled := _opcodes_spelled(target, name):
            return [Entry(f"mnemonic {name}", listing(count(len(spelled), "opcode"), spelled))]
        known = (each for names in kinds.values() for each in names)
        raise SchedpredError(unknown_name("name", name, known, "in the model or its target"))
    return [page(name) for page in found]


def _opcodes_spelled(target: Target, name: str) -> list[str]:
    """The size suffix of X86's `imul{l}` may be given or left out."""
    from schedpred.check.traits import mnemonic

    return sorted(
        opcode
        for opcode, text in target.assembly.items()
        if name in (mnemonic(text), mnemonic(re.sub(r"\{(\w+)\}", r"\1", text)))
    )


def _overview(pages: ModelPages) -> list[Entry]:
    model, target = pages.model, pages.model.target
    sizes = {"opcode": target.opcodes, "register": target.registers, "feature": target.features}
    release = f" of LLVM {target.llvm_version}" if target.llvm_version else ""
    counts = ", ".join(count(len(each), noun) for noun, each in sizes.items())
    hooks = (
        f"{name}, which first asks {', '.join(hook.delegate_names())}" if hook.delegates else name
        for name, hook in model.hooks.items()
    )
    named = sorted(model.predicates.keys() - model.functions.keys())
    own = walk(each.declared for each in pages.sched_models)
    variants = {each.name for each in own if isinstance(each, ast.SchedVariant)}
    return [
        Entry(f"{target.name}{release}: {counts}"),
        *section("CPUs", (Entry(title_of(each), pages.tally(each)) for each in pages.sched_models)),
        *section("Hooks", hooks),
        *section(
            "Predicates", [*listing("TII", sorted(model.functions)), *listing("named", named)]
        ),
        *section("Variants", filter(None, [", ".join(sorted(variants))])),
        *fusion_pages.fusion_list(model),
    ]
