"""Talks SMT-LIB to z3. All queries share one context, which is slow to make."""

from collections.abc import Iterable

from schedpred.smt import encoding


class UndecidedError(Exception):
    """The solver ran out of time. That is neither yes nor no."""


class Z3:
    def __init__(self, timeout: float) -> None:
        import z3

        self._context = z3.Context()
        self._evaluate = z3.Z3_eval_smtlib2_string
        self._scopes = 0
        # After a failed `prefer`, the last model is gone although the condition still holds.
        self._has_model = False
        self._send(f"(set-option :timeout {max(1, int(timeout * 1000))})")

    def _send(self, commands: str) -> str:
        return str(self._evaluate(self._context.ref(), commands)).strip()

    def _check(self, commands: str) -> bool:
        result = self._send(f"{commands}(check-sat)")
        if result not in ("sat", "unsat"):
            if "keyboard" in self._send("(get-info :reason-unknown)"):
                raise KeyboardInterrupt
            raise UndecidedError
        self._has_model = result == "sat"
        return self._has_model

    def start(self, text: str) -> bool:
        """Forget the last condition, and say whether this one can hold."""
        leave, self._scopes = self._scopes, 1
        return self._check(f"(pop {leave})(push){text}")

    def prefer(self, fact: str) -> bool:
        """Narrow the condition by `fact`, if it can still hold then."""
        self._scopes += 1
        if not (kept := self._check(f"(push)(assert {fact})")):
            self._scopes -= 1
            self._send("(pop)")
        return kept

    def value(self, name: str) -> int:
        """A value that the variable can have, as a signed number."""
        if not self._has_model:
            self._check("")
        text = self._send(f"(eval {name} :completion true)")
        if text.startswith("#x"):
            return int.from_bytes(bytes.fromhex(text[2:]), signed=True)
        return int({"true": "1", "false": "0"}.get(text, text))

    def settle(self, name: str, candidates: Iterable[int]) -> int:
        """Fix an integer to the first candidate that will do, or else to any value."""
        for candidate in candidates:
            if self.prefer(f"(= {name} {candidate})"):
                return candidate
        self.prefer(f"(= {name} {(found := self.value(name))})")
        return found

    def settle_near_zero(self, name: str, wide: bool) -> int:
        """Fix an immediate or an integer to its least value from 0 up, or else down."""

        def at_most(sign: int, bound: int) -> str:
            literal = encoding.wide(sign * bound) if wide else str(bound)
            operator = ("bvsle" if sign > 0 else "bvsge") if wide else "<="
            return f"({operator} {name} {literal})"

        sign = 1 if not wide or self.prefer(at_most(-1, 0)) else -1
        # Doubling first: the answer is small far more often than z3's own value is.
        low, high = 0, abs(self.value(name))
        while low < high:
            bound = min(2 * low, (low + high) // 2)
            if self.prefer(at_most(sign, bound)):
                high = abs(self.value(name))
            else:
                low = bound + 1
        self.prefer(at_most(sign, high))
        return sign * high
