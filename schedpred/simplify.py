"""Drops the checks that the others decide.

The ordered tree is walked once, and a check is deleted where sympy shows that the checks around it
force its answer. Nothing is added or moved, so a tree never grows and opaque C++ keeps its guards.
(`sympy.simplify_logic` reorders, can grow a tree, and takes half a minute at 12 atoms.)
Every limit here errs toward keeping a check.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import islice, product

from schedpred import logic
from schedpred.interpret.consistency import consistent
from schedpred.logic import FALSE, TRUE, All, Any, Const, Expr, Not, negate

# The most atoms in one query to sympy. More find little else and cost much.
MAX_ATOMS = 14
MAX_GUESSES = 8


@lru_cache(maxsize=1 << 16)
def simplify(expr: Expr) -> Expr:
    return _prune(expr, [])


def implies(facts: Sequence[Expr], conclusion: Expr) -> bool:
    return not _satisfiable((*facts, negate(conclusion)))


def _prune(expr: Expr, known: list[Expr]) -> Expr:
    """`known` holds wherever the answer of `expr` matters; the nearest facts come last."""
    if isinstance(expr, Const):
        return expr
    if isinstance(expr, Not):
        return negate(_prune(expr.term, known))
    if isinstance(expr, All | Any):
        return _prune_terms(expr, known)
    facts = _relevant(expr, known)
    if implies(facts, Not(expr)):
        return FALSE
    if implies(facts, expr):
        return TRUE
    if isinstance(expr, logic.Compare) and implies([kind := logic.IsKind(expr.index, "imm")], expr):
        return kind  # The mapper's range decides it, and compilers warn of such comparisons.
    return expr


def _prune_terms(expr: All | Any, known: list[Expr]) -> Expr:
    def passed(terms: Iterable[Expr]) -> list[Expr]:
        """What is known when none of `terms` ends the evaluation."""
        return [fact for term in terms for fact in _facts(term, isinstance(expr, All))]

    terms = list(expr.terms)
    before = list(known)
    for position, term in enumerate(terms):
        # A later term may stand in for this one only if no opaque C++ runs from here to there.
        end = position
        while end < len(terms) and end <= position + 2 * MAX_ATOMS and not _is_opaque(terms[end]):
            end += 1
        terms[position] = _prune(term, before + passed(reversed(terms[position + 1 : end])))
        if terms[position] == logic.const(isinstance(expr, Any)):
            return terms[position]
        before += passed([terms[position]])
    return logic.join(type(expr), terms)


def _facts(expr: Expr, value: bool) -> list[Expr]:
    """`expr` has this value, in pieces as small as can be."""
    if isinstance(expr, Not):
        return _facts(expr.term, not value)
    if isinstance(expr, All if value else Any):
        return [fact for term in expr.terms for fact in _facts(term, value)]
    return [] if isinstance(expr, Const) else [expr if value else Not(expr)]


@lru_cache(maxsize=1 << 16)
def _support(expr: Expr) -> tuple[frozenset[Expr], frozenset[object]]:
    """The atoms of `expr`, and what they are about: operands, or else themselves."""
    atoms = frozenset(logic.atoms(expr))
    return atoms, frozenset(each for atom in atoms for each in logic.operands_read(atom) or [atom])


@lru_cache(maxsize=1 << 16)
def _is_opaque(expr: Expr) -> bool:
    return bool(logic.opaque_parts(expr))


def _relevant(atom: Expr, known: list[Expr]) -> list[Expr]:
    """The facts that bear on `atom`, directly or through one another, as far as they fit."""
    atoms, subjects = _support(atom)
    chosen: dict[Expr, None] = {}
    nearest = known[::-1][: 20 * MAX_ATOMS]
    by_size = sorted(nearest, key=lambda fact: len(_support(fact)[0]))
    for _ in range(2):
        for fact in by_size:
            more_atoms, more_subjects = _support(fact)
            counts = any(isinstance(each, logic.NumOperands) for each in (atom, *more_atoms))
            if (counts or subjects & more_subjects) and len(atoms | more_atoms) <= MAX_ATOMS:
                chosen[fact] = None
                atoms, subjects = atoms | more_atoms, subjects | more_subjects
    return list(chosen)


def _satisfiable(formulas: Sequence[Expr]) -> bool:
    """Whether an instruction may meet all formulas.

    sympy finds answers for the atoms, and `consistent` rejects those that no instruction gives.
    """
    fixed: dict[Expr, bool] = {}
    compound = []
    for fact in (fact for formula in formulas for fact in _facts(formula, True)):
        atom, value = (fact.term, False) if isinstance(fact, Not) else (fact, True)
        if isinstance(atom, All | Any):
            compound.append(fact)
        elif fixed.setdefault(atom, value) != value:
            return False
    if FALSE in formulas or not consistent(fixed):
        return False
    rest = logic.rewrite(
        logic.all_of(compound), lambda atom, _: logic.const(fixed[atom]) if atom in fixed else atom
    )
    if isinstance(rest, Const):
        return rest.value
    # Most checks are needed, and a lucky guess shows that. Only sympy shows that one is not.
    guesses = islice(_assignments(rest, True), MAX_GUESSES)
    return any(consistent(fixed | guess) for guess in guesses) or _search(rest, fixed)


def _search(formula: Expr, fixed: Mapping[Expr, bool]) -> bool:
    # Imported here: it takes longer than all the rest of `emit`, and many models never need it.
    from sympy.assumptions.cnf import EncodedCNF
    from sympy.logic.inference import satisfiable

    numbers: dict[Expr, int] = {}
    clauses: list[set[int]] = []

    def encode(expr: Expr, value: bool) -> int:
        """A literal that implies that `expr` has this value."""
        if isinstance(expr, Not):
            return encode(expr.term, not value)
        literal = numbers.setdefault(expr, len(numbers) + 1) * (1 if value else -1)
        if isinstance(expr, All | Any):
            terms = [encode(term, value) for term in expr.terms]
            every = isinstance(expr, All) == value
            clauses.extend([{-literal, term} for term in terms] if every else [{-literal, *terms}])
        return literal

    clauses.append({encode(formula, True)})
    while model := satisfiable(EncodedCNF(list(map(set, clauses)), numbers), algorithm="dpll2"):
        answers = next(_assignments(formula, True, model))
        if consistent({**fixed, **answers}):
            return True
        for atom in list(answers):
            value = answers.pop(atom)
            if consistent({**fixed, **answers}):
                answers[atom] = value
        clauses.append(
            {-numbers[atom] if value else numbers[atom] for atom, value in answers.items()}
        )
    return False


def _assignments(
    expr: Expr, value: bool, model: Mapping[Expr, bool] | None = None
) -> Iterator[dict[Expr, bool]]:
    """Some assignments that each give `expr` this value, taken from `model` if given."""
    if isinstance(expr, Not):
        yield from _assignments(expr.term, not value, model)
    elif not isinstance(expr, All | Any):
        if model is None or model.get(expr, False) == value:
            yield {expr: value}
    elif isinstance(expr, All) != value:
        for term in expr.terms:
            yield from _assignments(term, value, model)
    else:
        options = (islice(_assignments(term, value, model), MAX_GUESSES) for term in expr.terms)
        for parts in islice(product(*options), MAX_GUESSES):
            answers = {atom: answer for part in parts for atom, answer in part.items()}
            if all(answers.items() >= part.items() for part in parts):
                yield answers
