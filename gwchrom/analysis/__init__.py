"""Questions to ask of a stored run. docs/analysis.md describes each.

Every function takes a store's path or a `Run`, and UCSC strings for loci. Results are xarray
objects with the attributes `mixed`, `spread`, `placement_informed` and `warnings`, and do not
depend on how copies of a chromosome are labelled. Those that read many draws take the cluster
options of `gwchrom.sample`: `nproc`, `scheduler`, `cluster` and `client`.
"""

from gwchrom.analysis.bedpe import read_bedpe
from gwchrom.analysis.clustering import cluster_structures, structure_distances
from gwchrom.analysis.coadded import coadded_map
from gwchrom.analysis.comparison import Comparison, compare
from gwchrom.analysis.density import density_tracks
from gwchrom.analysis.files import to_table
from gwchrom.analysis.intervals import summarise
from gwchrom.analysis.mapping import map_structures
from gwchrom.analysis.maps import distance_map, reliable_subset
from gwchrom.analysis.nucleus import chromosome_neighbours, radial_position, radius_of_gyration
from gwchrom.analysis.pairs import distance, distances, homolog_distance
from gwchrom.analysis.scaling import cluster_curves, compare_regions, mean_squared_distance
from gwchrom.analysis.scores import score_normality
from gwchrom.analysis.superposition import superpose

__all__ = [
    "Comparison",
    "chromosome_neighbours",
    "cluster_curves",
    "cluster_structures",
    "coadded_map",
    "compare",
    "compare_regions",
    "density_tracks",
    "distance",
    "distance_map",
    "distances",
    "homolog_distance",
    "map_structures",
    "mean_squared_distance",
    "radial_position",
    "radius_of_gyration",
    "read_bedpe",
    "reliable_subset",
    "score_normality",
    "structure_distances",
    "summarise",
    "superpose",
    "to_table",
]
