"""Shapes whose measures are known in closed form. Lengths are in nm."""

import numpy as np
from scipy.stats import ortho_group


def rod(n, bond=10.0):
    return np.c_[np.arange(n) * bond, np.zeros((n, 2))]


def ring(n, radius=100.0):
    angle = 2 * np.pi * np.arange(n) / n
    return radius * np.c_[np.cos(angle), np.sin(angle), np.zeros(n)]


def hairpin(arm, gap, bond=10.0):
    return np.r_[rod(arm, bond), rod(arm, bond)[::-1] + np.array([0, gap, 0])]


def walks(n, bond=10.0, draws=100, seed=0):
    """Four chains of independent ideal chains, with this root-mean-square bond."""
    steps = np.random.default_rng(seed).normal(size=(4, draws, n, 3)) / np.sqrt(3)
    return np.cumsum(steps * np.reshape(bond, (-1, 1)), axis=2)


def tumbled(xyz, seed=0):
    """Each draw turned, mirrored or not, and shifted."""
    xyz = np.broadcast_to(xyz, (4, 25, *xyz.shape)) if xyz.ndim == 2 else xyz
    turns = ortho_group.rvs(3, np.prod(xyz.shape[:2]), random_state=seed)
    shifts = np.random.default_rng(seed).normal(0, 30, (*xyz.shape[:2], 1, 3))
    return xyz @ turns.reshape(*xyz.shape[:2], 3, 3) + shifts
