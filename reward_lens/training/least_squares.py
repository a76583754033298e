"""Ridge regression from sums that are added up a batch at a time."""

import torch
from torch import Tensor


class LeastSquares:
    """Finds the weights whose product with each input is nearest to its target. There is no intercept.

    Attributes:
        products: The sum of each input times its target.
    """

    def __init__(self) -> None:
        self._moments: Tensor | float = 0.0
        self.products: Tensor | float = 0.0

    def add(self, inputs: Tensor, targets: Tensor) -> None:
        """Count some inputs, `[count, size]`, and their targets, `[count]` or `[count, several]`."""
        inputs = inputs.float()
        self._moments = self._moments + (inputs.T @ inputs).cpu().double()
        self.products = self.products + (inputs.T @ targets.to(inputs)).cpu().double()

    def weights(self, ridge: float) -> Tensor:
        """Return the weights, on the CPU. `ridge` is a share of a typical input's sum of squares."""
        moments = self._moments
        assert isinstance(moments, Tensor)
        penalty = ridge * moments.diagonal().median() + 1e-12
        return torch.linalg.solve(moments + penalty * torch.eye(len(moments)), self.products).float()
