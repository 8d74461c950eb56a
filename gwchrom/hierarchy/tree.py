"""Genome, chromosomes, domains and sub-domains as one recursive structure."""

from collections.abc import Iterator
from dataclasses import dataclass


@dataclass(frozen=True)
class Node:
    """A sub-chain: half-open rows of the input's bins. Children are in order and do not overlap."""

    start: int
    stop: int
    children: tuple["Node", ...] = ()

    def walk(self, depth: int = 0) -> Iterator[tuple[int, "Node"]]:
        """Every node with its depth, parents first. The genome is 0 and chromosomes are 1."""
        yield depth, self
        for child in self.children:
            yield from child.walk(depth + 1)
