"""`Secret`: an array of hidden numbers, with numpy's operators."""

from collections.abc import Callable, Sequence
from operator import add, mul, neg, sub
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from wardsum.circuits import gates
from wardsum.circuits.fixed_point import Fixed, Shape, from_real, integers, matmul, truncate

_TIE = 2.0**-60
"""Far above the error of a few truncations, so that a tie does not hang on those."""


class Secret:
    """Numbers that no party sees. They can be combined with each other, and with public numbers.

    They have 72 bits after the point. Keep every product below about 2⁴⁰.

    Both holders of shares use a public factor, or a row of thresholds, so those must have the same
    bits on every machine. Make them by + - * / and square roots alone, and leave exp and log to the
    sites' tallies.
    """

    __array_ufunc__ = None  # so that numpy leaves `array + secret` to this class

    def __init__(self, gate: gates.Gate) -> None:
        self.gate = gate

    @classmethod
    def of(cls, value: "Operand") -> "Secret":
        """Public numbers as a secret. A secret stays as it is."""
        if isinstance(value, Secret):
            return value
        array = np.array(value, dtype=float)
        return Secret(gates.Constant(array.shape, (), array))

    @property
    def shape(self) -> Shape:
        return self.gate.shape

    def __len__(self) -> int:
        return self.shape[0]

    def __bool__(self) -> bool:
        raise TypeError("a secret has no truth value until it is revealed")

    def __add__(self, other: "Operand") -> "Secret":
        return linear(add, self, other)

    def __sub__(self, other: "Operand") -> "Secret":
        return linear(sub, self, other)

    def __rsub__(self, other: "Operand") -> "Secret":
        return linear(sub, other, self)

    def __neg__(self) -> "Secret":
        return linear(neg, self)

    def __mul__(self, other: "Operand") -> "Secret":
        return product(mul, np.broadcast_shapes(self.shape, _shape(other)), self, other)

    __radd__ = __add__
    __rmul__ = __mul__

    def __truediv__(self, public: ArrayLike) -> "Secret":
        """To divide by a secret, see `algebra.divide`."""
        return self.__mul__(np.reciprocal(np.asarray(public, dtype=float)))

    def __matmul__(self, other: "Operand") -> "Secret":
        return product(matmul, self.shape[:-1] + _shape(other)[1:], self, other)

    def __rmatmul__(self, other: "Operand") -> "Secret":
        return product(matmul, _shape(other)[:-1] + self.shape[1:], other, self)

    def __lt__(self, other: "Operand") -> "Condition":
        return Condition(self - other + _TIE, -self._threshold_offsets(other))

    def __gt__(self, other: "Operand") -> "Condition":
        return Condition(Secret.of(other) - self + _TIE, self._threshold_offsets(other))

    def _threshold_offsets(self, other: "Operand") -> Fixed:
        """If each number is compared with a whole row of public thresholds, as `x[:, None] > row`
        does, return how far each threshold lies above the first. Otherwise return a single 0."""
        if isinstance(other, Secret) or self.shape[-1:] != (1,) or len(_shape(other)) != 1:
            return integers([0])
        thresholds = from_real(np.array(other, dtype=float))
        return integers(thresholds - thresholds[0] if len(thresholds) else [0])

    def __getitem__(self, index: Any) -> "Secret":
        return linear(lambda x: x[index], self)

    @property
    def T(self) -> "Secret":
        return linear(np.transpose, self)

    def reshape(self, *shape: int) -> "Secret":
        return linear(lambda x: x.reshape(shape), self)

    def diagonal(self) -> "Secret":
        return linear(np.diagonal, self)

    def sum(self, axis: int | None = None) -> "Secret":
        return linear(lambda x: x.sum(axis), self)

    def cumsum(self, axis: int = -1) -> "Secret":
        return linear(lambda x: x.cumsum(axis), self)

    def floor(self) -> "Secret":
        return Secret(gates.Floor(self.shape, (self.gate,)))

    def kept(self) -> "Secret":
        """The same numbers, worked out only once however many questions use them."""
        return Secret(gates.Kept(self.shape, (self.gate,)))


class Condition(Secret):
    """The result of a comparison: a hidden 1 where it holds, and 0 elsewhere."""

    def __init__(self, negative_if_true: Secret, offsets: Fixed) -> None:
        super().__init__(gates.Negative(negative_if_true.shape, (negative_if_true.gate,), offsets))


Operand = Secret | ArrayLike


def linear(function: Callable[..., Any], *operands: Operand) -> Secret:
    """A numpy function of secrets. It may move, add and subtract their elements, and no more."""
    inputs = tuple(Secret.of(each).gate for each in operands)
    shape = np.shape(function(*(np.zeros(each.shape, np.int8) for each in inputs)))
    return Secret(gates.Linear(shape, inputs, function))


def concatenate(operands: Sequence[Operand], axis: int = 0) -> Secret:
    return linear(lambda *parts: np.concatenate(parts, axis), *operands)


def stack(operands: Sequence[Operand]) -> Secret:
    return linear(lambda *parts: np.stack(parts), *operands)


def _shape(operand: Operand) -> Shape:
    return operand.shape if isinstance(operand, Secret) else np.shape(operand)


def product(
    multiply: Callable[[Fixed, Fixed], Fixed], shape: Shape, left: Operand, right: Operand
) -> Secret:
    """`multiply(left, right)`, of this shape, for any function that is linear in each argument.

    However many products it makes of the elements, each element is masked and sent only once, even
    if `left` is `right`. A product with a public factor is linear, and so needs no exchange.
    """
    if isinstance(left, Secret) and isinstance(right, Secret):
        inputs = (left.gate,) if left is right else (left.gate, right.gate)
        return Secret(gates.Product(shape, inputs, multiply))
    secret_first = isinstance(left, Secret)
    secret = Secret.of(left if secret_first else right)
    public = np.array(right if secret_first else left)
    is_whole = public.dtype.kind in "iuO"  # an array of objects holds integers past 64 bits

    def scale(values: Fixed) -> Fixed:
        factor = integers(public) if is_whole else from_real(public.astype(float))
        scaled = multiply(values, factor) if secret_first else multiply(factor, values)
        return scaled if is_whole else truncate(scaled)

    return Secret(gates.Linear(shape, (secret.gate,), scale))
