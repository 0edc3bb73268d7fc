"""The ROC plot."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

import numpy as np

__all__ = ["draw_roc"]


def draw_roc(curves: Mapping[str, tuple[np.ndarray, np.ndarray]], path: Path) -> None:
    """Save named curves of false and true positive rates as a picture."""
    from matplotlib.figure import Figure  # slow to import

    figure = Figure(figsize=(5, 5), layout="constrained")
    axes = figure.add_subplot(xlabel="False positive rate", ylabel="True positive rate", xlim=(0, 1), ylim=(0, 1.005))
    axes.set_title("Pooled inside the field of view")
    for name, rates in curves.items():
        axes.plot(*rates, label=name)
    axes.grid(alpha=0.3)
    axes.legend(loc="lower right")
    figure.savefig(path, dpi=130)
