"""A chain's own random start, built from the bottom up as ChromStruct does."""

import numpy as np

from gwchrom.model import pieces
from gwchrom.model.genome import Model
from gwchrom.model.weights import Weights
from gwchrom.samplers.moves import MoveList, beads_of
from gwchrom.samplers.state import State, Territory

FOLDED_WHOLE = 400  # beads; a longer sub-chain is assembled from its domains
_TRAJECTORIES = 6  # per fold
_TUNING_RATE = 0.4


def parts(model: Model, domain: int) -> list[int]:
    """The domains to fold before this one."""
    _, start, stop = beads_of(model, domain)
    return model.children(domain).tolist() if stop - start > FOLDED_WHOLE else []


def fold(
    model: Model,
    weights: Weights,
    domain: int,
    folded_parts: list[np.ndarray],
    keys: list[tuple[int, ...]],
) -> np.ndarray:
    """A sub-chain relaxed under its own terms, as (chain, 3, bead), for each chain's key.

    It begins as its folded parts joined end to end, or else as a random walk.
    """
    chrom, start, stop = beads = beads_of(model, domain)
    territory = Territory.of(model, range(chrom, chrom + 1))
    moves = MoveList(model, territory)
    piece = pieces.free_piece(model, weights, beads)
    moves.add(piece, domain, _TRAJECTORIES, flips=1, joints=2 if folded_parts else 0, free=True)
    packed, own = moves.packed(), slice(start - territory.nodes.start, stop - territory.nodes.start)
    blank = State.untuned(model, np.zeros((3, model.layout.size), np.float32)).view(territory)
    shapes = []
    for chain, key in enumerate(keys):
        rng, state = np.random.default_rng([*key, domain]), blank.copy()
        if folded_parts:
            state.xyz[:, own] = _joined([part[chain] for part in folded_parts], model, rng)
        else:
            state.xyz[:, own] = _random_walk(stop - start, model, rng)
        packed.make(state, _TUNING_RATE, rng)
        shapes.append(state.xyz[:, own])
    return np.array(shapes)


def _random_walk(beads: int, model: Model, rng: np.random.Generator) -> np.ndarray:
    span2 = model.typical2[max(beads.bit_length() - 2, 0)]
    return np.cumsum(rng.normal(size=(3, beads)), axis=1) * np.sqrt(span2 / (3 * beads))


def _joined(shapes: list[np.ndarray], model: Model, rng: np.random.Generator) -> np.ndarray:
    end, joined = np.zeros((3, 1)), []
    for shape in shapes:
        bond = rng.normal(size=(3, 1)) * np.sqrt(model.typical2[0] / 3)
        joined.append(shape - shape[:, :1] + end + bond)
        end = joined[-1][:, -1:]
    return np.hstack(joined)


def scatter(model: Model, chromosomes: list[np.ndarray], rng: np.random.Generator) -> State:
    """A state with each (3, bead) chromosome at a random place in the nucleus."""
    xyz = np.zeros((3, model.layout.size), np.float32)
    for chrom, shape in enumerate(chromosomes):
        place = rng.uniform(-0.5, 0.5, (3, 1))
        xyz[:, slice(*model.layout.beads(chrom))] = shape - shape.mean(axis=1)[:, None] + place
    model.layout.set_centroids(xyz, model.share)
    return State.untuned(model, xyz)
