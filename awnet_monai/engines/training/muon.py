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
        self.alike: dict[torch.Size, list[torch.Tensor]] = {}  # kernels of one shape are worked on together
        for kernel in (own for own in hidden if len(own) > 1):
            self.alike.setdefault(kernel.shape, []).append(kernel)

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        (group,) = self.param_groups
        for kernels in self.alike.values():
            ahead = torch.stack([self._ahead(kernel).movedim(1, -1) for kernel in kernels])
            directions = orthogonalised(ahead.flatten(2)).reshape(ahead.shape).movedim(-1, 2)
            for kernel, direction in zip(kernels, directions.to(ahead.dtype), strict=True):
                kernel.mul_(1 - group["lr"] * group["weight_decay"]).sub_(direction, alpha=group["lr"])
        super().step()

    def _ahead(self, kernel: torch.Tensor) -> torch.Tensor:
        """Nesterov's momentum. This takes the kernel's gradient away, so that AdamW passes it over."""
        state, gradient, kernel.grad = self.state[kernel], kernel.grad, None
        assert gradient is not None
        if not state:
            state.update(step=torch.zeros(()), momentum=torch.zeros_like(kernel))
        return gradient.lerp_(state["momentum"].lerp_(gradient, 1 - _MOMENTUM), _MOMENTUM)


def orthogonalised(matrices: torch.Tensor) -> torch.Tensor:
    """For each of a stack, nearly ``U Vᵀ`` of its singular value decomposition, by Newton–Schulz iteration."""
    a, b, c = _POLYNOMIAL
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalised(matrices.mT).mT
    matrices = matrices / matrices.norm(dim=(1, 2), keepdim=True).clamp(min=1e-12)
    for _ in range(5):
        gram = matrices @ matrices.mT
        matrices = matrices.baddbmm(gram.baddbmm(gram, gram, beta=b, alpha=c), matrices, beta=a)
    return matrices
