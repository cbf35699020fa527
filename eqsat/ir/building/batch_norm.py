"""Batch normalization, as StableHLO specifies it."""

from __future__ import annotations

from eqsat.errors import Error
from eqsat.ir.axes import check_axes, other_axes
from eqsat.ir.building.reductions import total
from eqsat.ir.building.tensor import Tensor


class BatchNorm:
    """Of `x`, whose features lie along `axis`."""

    def __init__(self, x: Tensor, axis: int, epsilon: float) -> None:
        check_axes("dimensions", [axis], len(x.shape))
        if not x.dtype.is_float:
            raise Error(f"is not defined on {x.dtype}")
        self.x, self.axis, self.epsilon = x, axis, epsilon
        self.samples = float(x.type.size // max(1, x.shape[axis]))

    def inference(self, scale: Tensor, offset: Tensor, mean: Tensor, variance: Tensor) -> Tensor:
        deviation = (self._spread(variance) + self.epsilon).op("sqrt")
        normalized = (self.x - self._spread(mean)) / deviation
        return self._spread(scale) * normalized + self._spread(offset)

    def training(self, scale: Tensor, offset: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The result, the mean and the variance."""
        mean = self._mean(self.x)
        centered = self.x - self._spread(mean)
        variance = self._mean(centered * centered)
        return self.inference(scale, offset, mean, variance), mean, variance

    def grad(
        self, scale: Tensor, mean: Tensor, variance: Tensor, cotangent: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """The gradients of `x`, the scale and the offset."""
        if cotangent.type != self.x.type:
            raise Error(f"the gradient of the output must be {self.x.type}, got {cotangent.type}")
        centered = self.x - self._spread(mean)
        padded = self._spread(variance) + self.epsilon
        deviation = padded.op("sqrt")
        # Means where the specification scales sums by the count, which may overflow a half.
        along = self._spread(self._mean(cotangent * centered)) * centered / padded
        rest = cotangent - self._spread(self._mean(cotangent)) - along
        return (
            self._spread(scale) / deviation * rest,
            self._sum(cotangent * (centered / deviation)),
            self._sum(cotangent),
        )

    def _spread(self, x: Tensor) -> Tensor:
        if x.type != (expected := self.x.type.with_shape((self.x.shape[self.axis],))):
            raise Error(f"expected one value for each feature, {expected}, got {x.type}")
        return x.broadcast(self.x.shape, [self.axis])

    def _sum(self, x: Tensor) -> Tensor:
        return total(x, other_axes(len(x.shape), [self.axis]))

    def _mean(self, x: Tensor) -> Tensor:
        return (self._sum(x.widened()) / self.samples).convert(x.dtype)
