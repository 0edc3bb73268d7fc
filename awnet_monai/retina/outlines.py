"""The circles, ellipses and straight lines among a small picture's edges. Points are ``(x, y)``."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

__all__ = ["Edges", "Oval", "find_lines", "find_oval"]

_ON = 1.25  # how far from an outline its points may lie, in pixels
_ALONG = 0.9  # and the least cosine between their normals
_TRIALS, _JUDGES = 200, 300
_SECTORS = 120
_LINES = 128  # candidates. A long line has several
_VOTERS = 6000  # the strongest edges. A grainy photo has many times more


@dataclass(frozen=True)
class Edges:
    """Canny's edge ``points``, with their unit ``normals`` and their ``strengths``."""

    points: np.ndarray
    normals: np.ndarray
    strengths: np.ndarray

    @classmethod
    def of(cls, picture: np.ndarray) -> Edges:
        """Each edge is judged in the channel where it is strongest. ``picture`` is uint8."""
        slopes = [np.atleast_3d(cv2.Sobel(picture, cv2.CV_16S, *order)) for order in ((1, 0), (0, 1))]
        rows, columns = np.nonzero(cv2.Canny(slopes[0], slopes[1], 16, 32, L2gradient=True))
        vectors = np.stack([slope[rows, columns] for slope in slopes], 2).astype(float)
        lengths = np.linalg.norm(vectors, axis=2)
        strongest = np.arange(len(rows)), lengths.argmax(1)
        normals = vectors[strongest] / lengths[strongest][:, None]
        return cls(np.stack([columns, rows], 1).astype(float), normals, lengths[strongest])

    def __getitem__(self, chosen: np.ndarray) -> Edges:
        return Edges(self.points[chosen], self.normals[chosen], self.strengths[chosen])


@dataclass(frozen=True)
class Oval:
    """The points ``centre + axes @ u`` for unit vectors ``u``. Edges were ``seen`` in some of its equal sectors."""

    centre: np.ndarray
    axes: np.ndarray
    seen: np.ndarray

    @property
    def radius(self) -> float:
        """That of the circle with the same area."""
        return float(np.sqrt(abs(np.linalg.det(self.axes))))

    def outline(self, outward: float = 0, count: int = _SECTORS) -> np.ndarray:
        """The middle of each of ``count`` sectors, so many pixels further out."""
        angles = (np.arange(count) + 0.5) * 2 * np.pi / count
        units = np.stack([np.cos(angles), np.sin(angles)], 1)
        return self.centre + units @ self.axes.T * (1 + outward / self.radius)

    def units(self, points: np.ndarray) -> np.ndarray:
        """Points as complex numbers, where the oval is the unit circle."""
        return (points - self.centre) @ np.linalg.inv(self.axes).T @ [1, 1j]


def find_oval(edges: Edges, radii: tuple[float, float]) -> Oval | None:
    """The circle that the strongest edges lie on, by RANSAC, or an ellipse if that is clearly better."""
    if len(edges.points) < 30:
        return None
    random, weights = np.random.default_rng(0), edges.strengths.clip(max=400) ** 2
    judges = edges[random.choice(len(weights), _JUDGES, p=weights / weights.sum())]
    # A conic is x² + y² plus a multiple of each of the terms. A circle has only the first three.
    best, least = None, 0.0
    for count, gain in ((3, 1.25), (5, 1)):
        if least > 0.8 * _JUDGES:
            break
        terms, squares = _terms(judges.points[random.integers(_JUDGES, size=(_TRIALS, count))], count)
        is_sound = np.abs(np.linalg.det(terms)) > 1e-6
        conics = np.linalg.solve(terms[is_sound], -squares[is_sound, :, None])[..., 0]
        votes = _on(conics, judges[np.arange(_JUDGES // 3)]).sum(1)
        for conic in conics[np.argsort(-votes)[:2]]:
            for among in (judges, judges, edges):
                terms, squares = _terms(among.points[_on(conic[None], among)[0]], count)
                conic = np.linalg.lstsq(terms, -squares, rcond=None)[0]
            score, oval = _on(conic[None], judges).sum(), _oval(conic, edges)
            if oval and radii[0] <= oval.radius <= radii[1] and score * gain > least:
                best, least = oval, score * gain
    return best


def find_lines(edges: Edges, shape: tuple[int, ...], least: float) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Each straight edge of at ``least`` that length, longest first, as a mask of ``edges`` and its unit normal."""
    strong = edges[strongest := np.argsort(-edges.strengths, kind="stable")[:_VOTERS]]
    drawn, is_left = np.zeros(shape[:2], np.uint8), np.ones(len(strongest), bool)
    drawn[tuple(strong.points.astype(int).T[::-1])] = 1
    if (lines := cv2.HoughLines(drawn, 1.5, np.pi / 180, round(least * 0.6))) is None or not len(lines):
        return
    offsets, angles = lines.reshape(-1, 2)[:_LINES].T
    normals = np.column_stack([np.cos(angles), np.sin(angles)])
    votes = np.abs(normals @ strong.points.T.astype(np.float32) - offsets[:, None]) < 2
    votes &= np.abs(normals @ strong.normals.T.astype(np.float32)) > _ALONG
    counts = np.count_nonzero(votes, 1)
    for _ in range(8):
        if counts.max() < least * 0.6:
            return
        near = strongest[voters := is_left & votes[counts.argmax()]]
        for _ in range(2):
            middle = edges.points[near].mean(0)
            normal = np.linalg.svd(edges.points[near] - middle, full_matrices=False)[2][-1]
            near = (np.abs((edges.points - middle) @ normal) < _ON) & (np.abs(edges.normals @ normal) > _ALONG)
            if np.count_nonzero(near) < least * 0.6:
                break
        else:
            yield near, normal
        counts -= np.count_nonzero(votes[:, (is_used := is_left & (near[strongest] | voters))], 1)
        is_left &= ~is_used


def _terms(points: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    x, y = np.moveaxis(points, -1, 0)
    return np.stack([x**0, x, y, x * x - y * y, x * y][:count], -1), x * x + y * y


def _on(conics: np.ndarray, edges: Edges) -> np.ndarray:
    """For each conic, the edges that lie on it and run along it."""
    _, b, c, d, e = np.pad(conics, [(0, 0), (0, 5 - conics.shape[1])]).T[..., None]
    (terms, squares), (x, y) = _terms(edges.points, conics.shape[1]), edges.points.T
    across, down = (2 + 2 * d) * x + e * y + b, (2 - 2 * d) * y + e * x + c
    slope = np.sqrt(across**2 + down**2)
    is_along = np.abs(across * edges.normals[:, 0] + down * edges.normals[:, 1]) > _ALONG * slope
    return (np.abs(conics @ terms.T + squares) < _ON * slope) & is_along


def _oval(conic: np.ndarray, edges: Edges) -> Oval | None:
    """None for a conic that is no ellipse, or is over twice as long as it is wide."""
    a, b, c, d, e = np.pad(conic, (0, 5 - len(conic)))
    values, vectors = np.linalg.eigh(form := np.array([[1 + d, e / 2], [e / 2, 1 - d]]))
    if 4 * values[0] < values[1]:
        return None
    centre = np.linalg.solve(form, [-b / 2, -c / 2])
    if (level := centre @ form @ centre - a) <= 0:
        return None
    oval = Oval(centre, vectors * np.sqrt(level / values), np.zeros(_SECTORS, bool))
    turns = np.angle(oval.units(edges.points[_on(conic[None], edges)[0]])) / (2 * np.pi)
    oval.seen[np.floor(turns * _SECTORS).astype(int)] = True
    return oval
