"""What ties counts to nanometres: the size of the nucleus, and one contact at a known distance."""

import logging
from typing import NamedTuple

import numpy as np

from gwchrom.contacts.table import Contacts
from gwchrom.hierarchy.multiscale import Multiscale
from gwchrom.model.decay import Decay

logger = logging.getLogger("gwchrom")

SPHERE_SQUARE = 1.2  # the mean squared distance between two points of a unit ball
_PRIOR_COUNT = 5.0  # keeps the distances that sparse counts imply near their mean
_TERRITORY_ROOM = 3.0  # without trans counts, the envelope is this many territory radii away
_SPARSEST_NUCLEUS = 0.001  # bp per nm³; a haploid human genome within 5 µm has 0.006


class Scale(NamedTuple):
    """Other lengths are in units of `radius_nm`."""

    radius_nm: float
    volume_per_bp: float  # in nuclear volumes
    container: float  # the radius of the nucleus or, without trans counts, of a territory
    outer_contact: float  # of loci that are anywhere in the container
    outer_square: float  # the squared distance at that contact


def measure_scale(
    contacts: Contacts,
    data: Multiscale,
    decay: Decay,
    *,
    alpha: float,
    density: float,
    nuclear_radius: float | None,
) -> Scale:
    filled = radius = nuclear_radius or (3 * contacts.genome_length / (4 * np.pi * density)) ** (
        1 / 3
    )
    if contacts.has_trans:
        # Loci of different chromosomes are about as far apart as two points of the nucleus.
        count, exposure = data.trans.count.astype(float), data.trans.exposure.astype(float)
        outer_contact, outer_radius = count.sum() / exposure.sum(), radius
        rarity = (exposure * outer_contact + _PRIOR_COUNT) / (count + _PRIOR_COUNT)
        spread = np.mean(rarity[exposure > 0] ** (2 / alpha))
    else:
        # Loci a third of a chromosome apart are like two points of its territory.
        longest = max(data.chains, key=lambda chain: chain.length.sum())
        outer_contact = decay.contact(max(longest.pyramid.beads / 3, 1))
        outer_radius = radius * (longest.length.sum() / contacts.genome_length) ** (1 / 3)
        spread = 1.0
        if nuclear_radius is None:
            radius = max(radius, _TERRITORY_ROOM * outer_radius)
        elif contacts.genome_length < _SPARSEST_NUCLEUS * 4 / 3 * np.pi * radius**3:
            logger.warning(
                "With --nuclear-radius, the file's %s bp fill the whole nucleus. If they are only "
                "part of a genome, every length will be too large: give --density instead.",
                f"{contacts.genome_length:,}",
            )
    container = outer_radius / radius
    volume_per_bp = (filled / radius) ** 3 / contacts.genome_length
    outer_square = SPHERE_SQUARE * container**2 / spread
    return Scale(*map(float, (radius, volume_per_bp, container, outer_contact, outer_square)))
