"""Small models, a NumPy twin of their density, and draws from it that owe nothing to the kernels.

A batch of structures is a float64 array (draw, bead, axis), with the beads of all chromosomes.
"""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pandas as pd
from scipy import sparse

from gwchrom.contacts.table import Contacts, Span
from gwchrom.hierarchy import multiscale
from gwchrom.hierarchy.tree import Node
from gwchrom.model._kernels import WALL
from gwchrom.model.genome import STRATA, TRANS, build_model
from gwchrom.model.slots import EXCLUSION2, REPULSION
from gwchrom.model.weights import Weights
from gwchrom.samplers.state import State

RESOLUTION = 100_000
# In standard errors. Each check takes the largest of about 100 statistics, some of them skewed.
AGREES, DIFFERS = 5.0, 6.0


def small_map(
    beads, *, rings=(), masked=(), ignore_diags=1, max_separation=None, depth=30.0, copies=None
):
    """Contacts drawn from random walks, and their dense upper triangle."""
    rng, edges = np.random.default_rng(0), np.cumsum([0, *beads])
    copies = copies or [1] * len(beads)
    chrom, row = np.repeat(range(len(beads)), beads), np.arange(edges[-1])
    bias = rng.lognormal(0, 0.2, len(row)) * ~np.isin(row, masked)
    walks = [np.cumsum(rng.normal(size=(n, 3)), axis=0) for n in beads]
    xyz = np.vstack([walk - walk.mean(axis=0) + 2 * rng.normal(size=3) for walk in walks])
    mean = depth * np.outer(bias, bias) * (((xyz[:, None] - xyz) ** 2).sum(axis=2) / 3 + 1) ** -1.5
    apart = row - row[:, None]
    measured = (apart >= ignore_diags) & (apart <= (max_separation or np.inf))
    dense = rng.poisson(mean) * np.where(chrom[:, None] == chrom, measured, apart > 0)
    row1, row2 = (rows.astype(np.int32) for rows in np.nonzero(dense))
    start = (row - edges[chrom]) * RESOLUTION
    bins = pd.DataFrame({"chrom": chrom, "start": start, "end": start + RESOLUTION, "bias": bias})
    contacts = Contacts(
        bins=bins.assign(mask=np.where(bias > 0, "", "empty")),
        spans=tuple(
            Span(f"chr{index}", int(low), int(high), index in rings, copies[index])
            for index, (low, high) in enumerate(pairwise(edges))
        ),
        pixels=lambda: iter([(row1, row2, dense[row1, row2].astype(np.float32))]),
        resolution=RESOLUTION,
        ignore_diags=ignore_diags,
        max_separation=max_separation,
        has_trans=len(beads) > 1,
        genome_length=int(np.dot(beads, copies)) * RESOLUTION,
        uri="",
        checksum="",
    )
    return contacts, dense


def observations(contacts, *, band=4, blocks=8):
    """By default with a band so narrow that a few beads already make several levels."""
    return multiscale.multiscale(contacts, band, blocks)


def _thirds(start, stop):
    edges = np.linspace(start, stop, 4).round().astype(int).tolist() if stop - start >= 6 else []
    return Node(start, stop, tuple(_thirds(*ends) for ends in pairwise(edges)))


def small_model(beads, *, alpha=3.0, band=4, blocks=8, **options):
    """Domains of six beads or more are split in three."""
    contacts, _ = small_map(beads, **options)
    tree = Node(0, sum(beads), tuple(_thirds(span.start, span.stop) for span in contacts.spans))
    data = observations(contacts, band=band, blocks=blocks)
    return build_model(contacts, data, tree, alpha=alpha, density=0.012, nuclear_radius=None)


def even_weights(dispersion):
    return Weights((dispersion,) * len(STRATA))


def without_counts(model):
    return replace(model, exposure=np.zeros_like(model.exposure))


def bead_nodes(model):
    return np.concatenate([np.arange(*model.layout.beads(chrom)) for chrom in model.chromosomes])


class Twin:
    """The potential of a model, from its table of pairs: all its terms, or those chosen."""

    def __init__(self, model, weights, pairs=None, confined=None):
        self.model, self.beads = model, bead_nodes(model)
        self.centroid = np.zeros((model.layout.size, len(self.beads)))
        self.centroid[self.beads, range(len(self.beads))] = 1
        for chrom, pyramid in enumerate(model.layout.pyramids):
            for level in range(1, len(pyramid.counts)):
                parents = model.layout.nodes(chrom, level)
                for index, child in enumerate(model.layout.nodes(chrom, level - 1)):
                    self.centroid[parents[index // 2]] += model.share[child] * self.centroid[child]
        pairs = np.arange(len(model.first)) if pairs is None else pairs
        confined = np.concatenate(model.layout.blocks) if confined is None else confined
        self.between = self.centroid[model.first[pairs]] - self.centroid[model.second[pairs]]
        self.confined = self.centroid[list(confined)]
        separation, stratum = model.separation[pairs], model.stratum[pairs]
        gain = weights.cis_gain * np.maximum(separation, 1.0) ** -weights.tilt
        usual = model.usual2(np.maximum(separation, 1)) * gain ** (2 / model.alpha)
        soft = np.where(separation > 1, weights.softness * (1 - usual / model.outer2).clip(0), 0)
        exposure = model.exposure[pairs] * np.where(stratum == TRANS, 1.0, gain)
        exposure *= (1 + soft) ** (model.alpha / 2)
        seen = (exposure > 0) & ~(
            np.isin(model.observation[pairs], model.held_out) & weights.hold_out
        )
        self.exposure = np.where(seen, exposure, 1)
        self.count = model.count[pairs].astype(float) * seen
        self.dispersion, self.seen = np.array(weights.dispersion)[stratum] * (1 + soft) ** 2, seen
        self.trans = stratum == TRANS
        # Copies of one chromosome each answer for a part of a count; those of two share its mean.
        self.part = 1 / np.bincount(model.observation)[model.observation[pairs]]
        group = np.where(self.trans & seen, model.observation[pairs], pairs)
        members = sparse.eye_array(len(model.first), format="csr")[group]
        self.pool = members @ members.T if model.repeats.size else None
        self.core2 = model.core2[model.level[pairs]] + soft * usual
        self.range2 = EXCLUSION2 * model.typical2[model.level[pairs]]
        self.spring = model.spring[pairs].astype(float)
        self.repulsion = np.where(separation == 1, 0, REPULSION)

    def own_means(self, d2):
        return self.exposure * (d2 + self.core2) ** (-self.model.alpha / 2)

    def mean_counts(self, d2):
        if self.pool is None:
            return self.own_means(d2)
        return self.own_means(d2) @ self.pool / self.pool.sum(axis=0)

    def misfit(self, mean):
        c, k = self.count, self.dispersion
        return (c * np.log1p(k / mean) + k * np.log1p(mean / k)) * self.seen * self.part

    def terms(self, x):
        """Per draw, the cost of the counts, the bonds, exclusion and the nucleus."""
        d2, r2 = ((self.between @ x) ** 2).sum(axis=-1), ((self.confined @ x) ** 2).sum(axis=-1)
        return np.array(
            [
                self.misfit(self.mean_counts(d2)).sum(axis=-1),
                d2 @ self.spring / 2,
                np.maximum(1 - d2 / self.range2, 0) ** 2 @ self.repulsion,
                WALL * (np.maximum(r2 - 1, 0) ** 2).sum(axis=-1),
            ]
        )

    def energy(self, x):
        return self.terms(x).sum(axis=0)

    def gradient(self, x):
        apart, blocks = self.between @ x, self.confined @ x
        d2 = np.einsum("...a,...a->...", apart, apart)
        mean, k = self.mean_counts(d2), self.dispersion
        by_log_mean = k * (mean - self.count) / (mean + k) * self.seen
        by_log_mean *= self.part * self.own_means(d2) / mean
        slope = self.spring / 2 - by_log_mean * self.model.alpha / 2 / (d2 + self.core2)
        slope -= 2 * self.repulsion * np.maximum(1 - d2 / self.range2, 0) / self.range2
        beyond = np.maximum(np.einsum("...a,...a->...", blocks, blocks) - 1, 0)[..., None]
        inward = 4 * WALL * self.confined.T @ (beyond * blocks)
        return self.between.T @ (2 * slope[..., None] * apart) + inward

    def statistics(self, x):
        """(statistic, draw): each kind of term, and every distance and squared radius."""
        one, other = np.triu_indices(x.shape[1], 1)
        distances = np.linalg.norm(x[:, one] - x[:, other], axis=2)
        misfit = self.misfit(self.mean_counts(((self.between @ x) ** 2).sum(axis=2)))
        costs = [*self.terms(x), self.energy(x), misfit @ self.trans, misfit @ ~self.trans]
        return np.vstack([costs, distances.T, (x**2).sum(axis=2).T])

    def state(self, x):
        """One structure as the samplers hold it."""
        return State.untuned(self.model, np.ascontiguousarray((self.centroid @ x).T, np.float32))

    def structure(self, state):
        return state.xyz[:, self.beads].T.astype(float)


def ideal_chains(model, chrom, draws, rng):
    """Exact draws of a linear chromosome under its springs alone, centred on the origin."""
    pairs = model.own_pairs(chrom)
    bonds = pairs[model.spring[pairs] > 0]
    spring = model.spring[bonds[np.argsort(model.first[bonds])]]
    steps = rng.normal(size=(draws, len(bonds), 3)) / np.sqrt(spring)[:, None]
    x = np.concatenate([np.zeros((draws, 1, 3)), np.cumsum(steps, axis=1)], axis=1)
    return x - x.mean(axis=1, keepdims=True)


def _survivors(twin, x, rng):
    """Rejection by every term but the bonds. No count costs less than when it equals its mean."""
    counts, _, exclusion, nucleus = twin.terms(x)
    least = twin.misfit(np.maximum(twin.count, 1e-12)).sum()
    return x[rng.standard_exponential(len(x)) > counts - least + exclusion + nucleus]


def exact_draws(model, weights, draws, rng):
    """Independent draws of a tiny, loosely bound genome, by rejection from ideal chains."""
    edges, batch = np.cumsum([0, *model.beads]), 20_000
    alone = [
        Twin(model, weights, model.own_pairs(chrom), model.layout.blocks[chrom])
        for chrom in model.chromosomes
    ]
    together, kept = Twin(model, weights, model.trans_pairs, []), []
    while sum(map(len, kept)) < draws:
        parts = []
        for chrom, twin in enumerate(alone):
            own = slice(*edges[chrom : chrom + 2])
            shapes = ideal_chains(model, chrom, batch, rng)
            shapes -= (twin.confined.mean(axis=0)[own] @ shapes)[:, None]
            # The blocks' mean is uniform in a ball. Outside it, the nucleus costs over 18 nats.
            direction = rng.normal(size=(batch, 1, 3))
            direction /= np.linalg.norm(direction, axis=2, keepdims=True)
            radius = np.sqrt(1 + np.sqrt(18 / WALL)) * rng.random((batch, 1, 1)) ** (1 / 3)
            x = np.zeros((batch, edges[-1], 3))
            x[:, own] = shapes + radius * direction
            parts.append(_survivors(twin, x, rng))
        fewest = min(map(len, parts))
        kept.append(_survivors(together, sum(part[:fewest] for part in parts), rng))
    return np.concatenate(kept)[:draws]


@np.errstate(all="ignore")  # a trajectory that diverges is refused
def plain_draws(twin, chains, trajectories, rng):
    """(draw, chain, bead, axis) from textbook HMC. The first half of a run tunes and is dropped."""
    x, step = 0.3 * rng.normal(size=(chains, len(twin.beads), 3)), np.full((chains, 1, 1), 0.02)
    kept = []
    for index in range(trajectories):
        size = step * rng.uniform(0.5, 1.5, step.shape)
        end, momentum = x.copy(), rng.normal(size=x.shape)
        before = twin.energy(x) + (momentum**2).sum(axis=(1, 2)) / 2
        for _ in range(15):
            end += size / 2 * momentum
            momentum -= size * twin.gradient(end)
            end += size / 2 * momentum
        after = twin.energy(end) + (momentum**2).sum(axis=(1, 2)) / 2
        accepted = rng.standard_exponential(chains) > after - before
        x[accepted] = end[accepted]
        if index < trajectories // 2:
            step *= np.exp(0.2 * (accepted - 0.8))[:, None, None]
        elif index % 10 == 9:
            kept.append(x.copy())
    return np.array(kept)


def drift(before, after):
    """The largest mean change, in standard errors, of (statistic, independent draw) arrays."""
    change = after - before
    # What a move conserves changes by rounding only, which need not average to zero.
    error = np.hypot(change.std(axis=1) / np.sqrt(change.shape[1]), 1e-4 * before.std(axis=1))
    return np.max(np.abs(change.mean(axis=1)) / (error + 1e-12))


def disagreement(one, other):
    """The largest difference of means, in standard errors, between two independent samples."""
    error = np.sqrt(sum(sample.var(axis=1, ddof=1) / sample.shape[1] for sample in (one, other)))
    return np.max(np.abs(one.mean(axis=1) - other.mean(axis=1)) / error)
