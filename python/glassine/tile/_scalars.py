"""Integers that are known only when the kernel runs."""

from __future__ import annotations

import numbers
import operator
from collections.abc import Callable, Iterable
from typing import Any, NoReturn, TypeAlias

from .._errors import bad_argument
from ._trace import Statement, current, place

_ERROR_KINDS = [ValueError, TypeError, IndexError]  # In the order of glassine::ErrorKind.


def _operator(on_integers: Callable[[Size, Size], Size] | None, name: str, is_reflected: bool = False) -> Any:
    def method(self: SymbolicScalar, other: object) -> Any:
        if on_integers and isinstance(other, SymbolicScalar | numbers.Integral):
            own, size = as_size(name, "self", self), as_size(name, "other", other)
            return on_integers(size, own) if is_reflected else on_integers(own, size)
        if not isinstance(other, SymbolicScalar | numbers.Real):
            return NotImplemented
        from ._creation import real_number

        return getattr(operator, name)(*(other, real_number(self))[:: 1 if is_reflected else -1])

    return method


def _combined(a: Size, b: Size, factor: int) -> Size:
    """a + factor * b"""
    terms, constant = (dict(a.terms), a.constant) if isinstance(a, SymbolicScalar) else ({}, a)
    if isinstance(b, SymbolicScalar):
        for slot, coefficient in b.terms:
            terms[slot] = terms.get(slot, 0) + factor * coefficient
    constant += factor * (b.constant if isinstance(b, SymbolicScalar) else b)
    kept = tuple(sorted((slot, coefficient) for slot, coefficient in terms.items() if coefficient))
    return SymbolicScalar(kept, constant) if kept else constant


def _computed(action: str, a: Size, b: Size) -> SymbolicScalar:
    return in_slot(current().compute(action, slot_of(a), slot_of(b)))


def _add(a: Size, b: Size) -> Size:
    return _combined(a, b, 1)


def _subtract(a: Size, b: Size) -> Size:
    return _combined(a, b, -1)


def _multiply(a: Size, b: Size) -> Size:
    if isinstance(a, int):
        return _combined(0, b, a)
    return _combined(0, a, b) if isinstance(b, int) else _computed("multiply", *_ordered(a, b))


def _floor_divide(a: Size, b: Size) -> Size:
    if isinstance(a, SymbolicScalar) and isinstance(b, int) and b and all(c % b == 0 for _, c in a.terms):
        return SymbolicScalar(tuple((slot, c // b) for slot, c in a.terms), a.constant // b)
    return _computed("floor_divide", a, b)


def _modulo(a: Size, b: Size) -> Size:
    return _computed("modulo", a, b)


def _ordered(a: Size, b: Size) -> list[Size]:
    return sorted((a, b), key=slot_of)


def least(a: Size, b: Size) -> Size:
    lead = _subtract(a, b)
    return (b if lead > 0 else a) if isinstance(lead, int) else _computed("minimum", *_ordered(a, b))


def greatest(a: Size, b: Size) -> Size:
    lead = _subtract(a, b)
    return (a if lead > 0 else b) if isinstance(lead, int) else _computed("maximum", *_ordered(a, b))


def less(a: Size, b: Size) -> Size:
    lead = _subtract(a, b)
    return int(lead < 0) if isinstance(lead, int) else _computed("less", a, b)


def at_most(a: Size, b: Size) -> Size:
    return _subtract(1, less(b, a))


def equal(a: Size, b: Size) -> Size:
    lead = _subtract(a, b)
    return int(lead == 0) if isinstance(lead, int) else _computed("equal", *_ordered(a, b))


def _differs(a: Size, b: Size) -> Size:
    return _subtract(1, equal(a, b))


def _condition(name: str, value: Size) -> Size:
    """`value`, which must be 0 or 1, since `&` and `|` do not work on bits here."""
    is_truth = least(at_most(0, value), at_most(value, 1))
    require(is_truth, f"{name}: got {{}}, wanted a comparison; for bits, use // and %", value)
    return value


class SymbolicScalar:
    """An integer that is known only when the kernel runs: a dynamic size, a loop's index, or an element.

    It takes `+`, `-`, `*`, `//`, `%` and comparisons, which `&` and `|` combine. An `if` on it becomes a
    branch of the kernel. With `/` or a float it gives a tensor with no axes.
    """

    __array_ufunc__ = None  # So that NumPy's integers leave the arithmetic to it.

    def __init__(self, terms: tuple[tuple[int, int], ...], constant: int = 0) -> None:
        # A sum of multiples of slots, so that the length of `i * 8 : (i + 1) * 8` is seen to be 8.
        self.terms = terms
        self.constant = constant

    __add__, __radd__ = _operator(_add, "add"), _operator(_add, "add", True)
    __sub__, __rsub__ = _operator(_subtract, "sub"), _operator(_subtract, "sub", True)
    __mul__, __rmul__ = _operator(_multiply, "mul"), _operator(_multiply, "mul", True)
    __floordiv__ = _operator(_floor_divide, "floordiv")
    __rfloordiv__ = _operator(_floor_divide, "floordiv", True)
    __mod__, __rmod__ = _operator(_modulo, "mod"), _operator(_modulo, "mod", True)
    __truediv__, __rtruediv__ = _operator(None, "truediv"), _operator(None, "truediv", True)
    __pow__ = _operator(None, "pow")
    __lt__, __gt__ = _operator(less, "lt"), _operator(less, "lt", True)
    __le__, __ge__ = _operator(at_most, "le"), _operator(at_most, "le", True)
    __eq__, __ne__ = _operator(equal, "eq"), _operator(_differs, "ne")
    __and__ = __rand__ = _operator(lambda a, b: least(_condition("&", a), _condition("&", b)), "and_")
    __or__ = __ror__ = _operator(lambda a, b: greatest(_condition("|", a), _condition("|", b)), "or_")

    def __neg__(self) -> Size:
        return _subtract(0, self)

    def __pos__(self) -> SymbolicScalar:
        return self

    def __abs__(self) -> Size:
        return greatest(self, -self)

    def min(self, other: Size) -> Size:
        """The smaller of the two."""
        return least(self, as_size("min", "other", other))

    def max(self, other: Size) -> Size:
        """The larger of the two."""
        return greatest(self, as_size("max", "other", other))

    def __bool__(self) -> bool:
        if not self.terms:
            return bool(self.constant)
        # A comparison and its opposite are one decision.
        if self.constant == 1 and len(self.terms) == 1 and self.terms[0][1] == -1:
            slot = self.terms[0][0]
            if slot in current().comparisons:
                return not in_slot(slot)
        return current().decide(slot_of(self))

    def __index__(self) -> NoReturn:
        raise TypeError(
            "a symbolic integer has no value until the kernel runs, so it cannot index a list, bound a "
            "range or become a Python number; use `loop` of glassine.tile, or declare the size STATIC"
        )

    def __hash__(self) -> NoReturn:
        self.__index__()

    def __repr__(self) -> str:
        return "?"


Size: TypeAlias = int | SymbolicScalar


def in_slot(slot: int) -> SymbolicScalar:
    return SymbolicScalar(((slot, 1),))


def slot_of(size: Size) -> int:
    trace = current()
    if isinstance(size, int) or not size.terms:
        return trace.constant(size if isinstance(size, int) else size.constant)
    trace.require_alive([slot for slot, _ in size.terms])
    parts = [slot if c == 1 else trace.compute("multiply", slot, trace.constant(c)) for slot, c in size.terms]
    total, *rest = [*parts, trace.constant(size.constant)] if size.constant else parts
    for part in rest:
        total = trace.compute("add", total, part)
    return total


def slots_of(sizes: Iterable[Size]) -> list[int]:
    return [slot_of(size) for size in sizes]


def same(a: Size, b: Size) -> bool:
    """Whether they are equal in every run, as far as their form shows."""
    lead = _subtract(a, b)
    return isinstance(lead, int) and lead == 0


def all_same(a: list[Size], b: list[Size]) -> bool:
    return len(a) == len(b) and all(map(same, a, b))


def as_size(op: str, arg: str, given: object) -> Size:
    if isinstance(given, SymbolicScalar):
        return given if given.terms else given.constant
    if not isinstance(given, numbers.Integral):
        raise bad_argument(op, arg, given, "an int or a symbolic integer; divide with //", TypeError)
    return int(given)


def as_sizes(op: str, arg: str, given: object, count: int | None = None) -> list[Size]:
    if not isinstance(given, list | tuple):
        raise bad_argument(op, arg, given, "a list of integers", TypeError)
    if count is not None and len(given) != count:
        raise bad_argument(op, arg, given, f"{count} integers, one per axis")
    return [as_size(op, arg, item) for item in given]


def require(condition: Size, message: str, *values: Size, kind: type[Exception] = ValueError) -> None:
    """Has the kernel test a condition, unless it is known. `message` has a `{}` for each value."""
    if isinstance(condition, int) and condition:
        return
    # An access that is out of bounds may lie in a branch that these sizes never take.
    if kind is not IndexError and all(isinstance(size, int) for size in (condition, *values)):
        raise kind(f"{place()}: {message.format(*values)}")
    slots, trace = slots_of((condition, *values)), current()
    if not any(("check", slots[0]) in outer.slots for outer in trace.passes):
        trace.innermost.slots["check", slots[0]] = slots[0]
        trace.emit(Statement("check", slots, _ERROR_KINDS.index(kind), place(), message))


def agreed(a: Size, b: Size, message: str) -> Size:
    """One of two sizes that must be equal."""
    require(equal(a, b), message, a, b)
    return a if isinstance(a, int) else b
