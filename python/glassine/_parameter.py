"""The tensors that a model learns."""

from typing import Any

from ._autograd import no_grad
from ._core import Tensor, mark_as_parameter
from ._errors import bad_argument


class Parameter(Tensor):
    """A named copy of `default_input` that gradients are taken by.

    A cell that is given the parameter as an attribute names it. One of integers never requires a gradient.
    """

    def __init__(self, default_input: Any, name: str | None = None, requires_grad: bool = True) -> None:
        with no_grad():
            super().__init__(default_input)
        mark_as_parameter(self)
        self.name = "Parameter" if name is None else name
        self.requires_grad = requires_grad and self.dtype.is_floating_point

    @property
    def data(self) -> "Parameter":
        """The parameter itself; assigning to it is `set_data`."""
        return self

    @data.setter
    def data(self, data: Any) -> None:
        self.set_data(data)

    def value(self) -> Tensor:
        """A plain tensor on the same memory, which gradients flow through."""
        return self[...]

    def set_data(self, data: Any) -> "Parameter":
        """Overwrites the values with a number or with data of the same shape, outside any gradient."""
        with no_grad():
            source = Tensor(data, self.dtype)
            if source.shape not in (self.shape, ()):
                wanted = f"the shape {self.shape} of '{self.name}'"
                raise bad_argument("set_data", "data", source.shape, wanted)
            self.copy_(source)
        return self

    def __repr__(self) -> str:
        return (
            f"Parameter (name={self.name}, shape={self.shape}, dtype={self.dtype}, "
            f"requires_grad={self.requires_grad})"
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return Parameter, (self.detach(), self.name, self.requires_grad)
