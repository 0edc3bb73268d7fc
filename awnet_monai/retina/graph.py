"""A mask's centrelines, as segments that run between forks."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

__all__ = ["Graph", "trace"]

_SMOOTHING = 8  # rounds of it, which make a Gaussian of 2 pixels and take out the grid's staircase
_AIM = 0.2, 0.8  # a segment's heading is read between these shares of its first stretch


@dataclass(frozen=True)
class Graph:
    """Segments, one after another.

    Attributes:
        points: ``x + iy``, about a pixel apart. A segment that ends in a fork has its centre as that end.
        segment: each point's.
        forks: the fork at each segment's start and end, ``(segments, 2)``, or -1 where it is free.
    """

    points: np.ndarray
    segment: np.ndarray
    forks: np.ndarray

    @cached_property
    def ends(self) -> np.ndarray:
        """Each segment's first and last point, by index."""
        numbers = np.arange(len(self.forks))
        return np.searchsorted(self.segment, np.column_stack([numbers, numbers + 1])) - [0, 1]

    @cached_property
    def pixels(self) -> tuple[np.ndarray, np.ndarray]:
        """The row and the column that each point is in."""
        return np.rint(self.points.imag).astype(int), np.rint(self.points.real).astype(int)

    @cached_property
    def steps(self) -> np.ndarray:
        """Each point's share of its segment's path, as a vector along it."""
        onward = np.diff(self.points) * (np.diff(self.segment) == 0)
        return np.asarray(np.append(onward, 0) + np.append(0, onward))[: len(self.points)] / 2

    def total(self, values: np.ndarray) -> np.ndarray:
        """For each segment, the sum of a value over its points."""
        return np.bincount(self.segment, values, len(self.forks))

    def headings(self, stretch: int) -> np.ndarray:
        """The unit vector in which each segment leaves each of its ends, over so many points at most."""
        reach = np.minimum(np.diff(self.ends), stretch) * [1, -1]
        near, far = (self.points[self.ends + np.rint(share * reach).astype(int)] for share in _AIM)
        return np.asarray(np.exp(1j * np.angle(far - near)))

    def meetings(self) -> np.ndarray:
        """Each pair of ends that share a fork, ``(pairs, 2)``, as indices into the flattened ``forks``."""
        (ends,) = np.nonzero(self.forks.ravel() >= 0)
        shape = self.forks.size, self.forks.max(initial=0) + 1
        at = sparse.csr_array((np.ones(len(ends)), (ends, self.forks.ravel()[ends])), shape)
        return np.column_stack(sparse.triu(at @ at.T, 1).nonzero())


def trace(mask: np.ndarray, reach: float) -> Graph:
    """Thin a boolean mask. Forks that are up to twice ``reach`` apart are one, and so short a twig is none."""
    from skimage.morphology import skeletonize  # slow to import

    points, links = _pixels(np.pad(skeletonize(mask), 1))
    is_fork, chain, is_free = _chains(links, len(points))
    touches = np.bincount(chain[links[is_fork[links[:, ::-1]]]], minlength=len(points)) > 0
    is_twig = (is_free & touches & (np.bincount(chain, minlength=len(points)) <= 1.5 * reach))[chain]
    links = links[~is_twig[links].any(1)]
    is_fork, chain, is_free = _chains(links, len(points))
    is_linked = np.bincount(links.ravel(), minlength=len(points)) > 0
    is_fork |= (~is_free & (np.bincount(chain, minlength=len(points)) <= 2 * reach))[chain] & is_linked
    return _segments(points, links, is_fork, chain, is_linked & ~is_fork)


def _pixels(skeleton: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Its pixels, and the pairs that touch. A diagonal does not count where there is a way round the corner."""
    flat, width = skeleton.ravel(), skeleton.shape[1]
    places, links = np.flatnonzero(flat), []
    for step, corners in ((1, ()), (width, ()), (width + 1, (1, width)), (width - 1, (-1, width))):
        (own,) = np.nonzero(flat[places + step] & ~np.any([flat[places + corner] for corner in corners], 0))
        links.append(np.column_stack([own, np.searchsorted(places, places[own] + step)]))
    return places % width - 1 + 1j * (places // width - 1), np.concatenate(links)


def _matrix(links: np.ndarray, count: int) -> sparse.csr_matrix:
    return sparse.csr_matrix((np.ones(len(links)), links.T), (count, count))


def _pieces(links: np.ndarray, count: int) -> np.ndarray:
    return np.asarray(csgraph.connected_components(_matrix(links, count), directed=False)[1])


def _chains(links: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Which pixels are forks, the chain that each of the others is in, and which chains have a free end."""
    degree = np.bincount(links.ravel(), minlength=count)
    is_fork = degree > 2
    chain = _pieces(links[~is_fork[links].any(1)], count)
    return is_fork, chain, np.bincount(chain[degree == 1], minlength=count) > 0


def _segments(points: np.ndarray, links: np.ndarray, is_fork: np.ndarray, chain: np.ndarray, kept: np.ndarray) -> Graph:
    count, along = len(points), links[kept[links].all(1)]
    ways = np.bincount(along.ravel(), minlength=count)
    (own,) = np.nonzero(kept)
    own = own[np.argsort(ways[own], kind="stable")]
    heads = own[np.unique(chain[own], return_index=True)[1]]
    if not len(heads):
        return Graph(points[:0], np.zeros(0, int), np.zeros((0, 2), int))
    is_ring = np.isin(along[:, 0], heads[ways[heads] == 2])
    along = np.delete(along, np.flatnonzero(is_ring)[np.unique(along[is_ring, 0], return_index=True)[1]], 0)
    distance = csgraph.dijkstra(_matrix(along, count), directed=False, indices=heads, min_only=True)

    fork = _pieces(links[is_fork[links].all(1)], count)
    centres = (np.bincount(fork, points.real) + 1j * np.bincount(fork, points.imag)) / np.bincount(fork)
    joints = links[is_fork[links].sum(1) == 1]
    last, met = joints[~is_fork[joints]], fork[joints[is_fork[joints]]]
    segment = np.searchsorted(chain[heads], chain)
    forks, is_tail = np.full((len(heads), 2), -1), distance[last] > 0
    forks[segment[last], is_tail.astype(int)] = met

    numbers = np.append(segment[own], segment[last])
    order = np.lexsort((np.append(distance[own], np.where(is_tail, count, -1)), numbers))
    path, numbers = np.append(points[own], centres[met])[order], numbers[order]
    is_inner = numbers[:-2] == numbers[2:]
    for _ in range(_SMOOTHING):
        path[1:-1] += is_inner * np.diff(path, 2) / 4
    return Graph(path, numbers, forks)
