"""Hi-C maps with a known answer: from one structure, or from a population of cells."""

from gwchrom.simulation.build import simulate
from gwchrom.simulation.files import read_truth
from gwchrom.simulation.truth import Truth

__all__ = ["Truth", "read_truth", "simulate"]
