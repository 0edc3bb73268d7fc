"""Muon (Jordan et al., 2024) for convolutions. torch's own takes only matrices."""

from __future__ import annotations

from typing import Any

import torch

__all__ = ["Muon"]

_MOMENTUM = 0.95
_POLYNOMIAL = (3.4445, -4.775, 2.0315)  # its authors': five rounds bring every singular value near 1


class Muon(torch.optim.AdamW):
    """AdamW, except that a convolution's kernel steps along its momentum made orthogonal.

    Rare directions, such as a small organ's, then get steps as long as common ones do.

    Args:
        network: its ``head`` is left to AdamW.
        weight_decay: as AdamW's.
    """

    def __init__(self, network: Any, weight_decay: float) -> None:
        super().__init__(network.parameters(), betas=(0.9, 0.99), weight_decay=weight_decay, fused=True)
        hidden = [own for own in network.parameters() if own.ndim > 2 and own is not network.head.weight]
        self.kernels = [own for own in hidden if len(own) > 1]

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        (group,) = self.param_groups
        for kernel in self.kernels:
            state, gradient, kernel.grad = self.state[kernel], kernel.grad, None
            if not state:
                state.update(step=torch.zeros(()), momentum=torch.zeros_like(kernel))
            ahead = gradient.lerp(state["momentum"].lerp_(gradient, 1 - _MOMENTUM), _MOMENTUM).movedim(1, -1)
            direction = orthogonalised(ahead.flatten(1)).reshape(ahead.shape).movedim(-1, 1)
            kernel.mul_(1 - group["lr"] * group["weight_decay"]).sub_(direction, alpha=group["lr"])
        super().step()


def orthogonalised(matrix: torch.Tensor) -> torch.Tensor:
    """Nearly ``U Vᵀ`` of its singular value decomposition, by Newton–Schulz iteration."""
    a, b, c = _POLYNOMIAL
    if len(matrix) > matrix.shape[1]:
        return orthogonalised(matrix.T).T
    matrix = matrix / matrix.norm().clamp(min=1e-12)
    for _ in range(5):
        gram = matrix @ matrix.T
        matrix = matrix.addmm(gram.addmm(gram, gram, beta=b, alpha=c), matrix, beta=a)
    return matrix
