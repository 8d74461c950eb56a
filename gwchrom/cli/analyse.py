"""`gwchrom analyse`: one command for each analysis of a run."""

import functools
from collections.abc import Callable
from importlib import import_module
from typing import TYPE_CHECKING, Any

import click

from gwchrom.cli import _options, _results
from gwchrom.cli._results import bedgraph_option, region_option, structures_option
from gwchrom.cli._session import logger

if TYPE_CHECKING:
    from pandas import DataFrame

_LENGTH = "  [default: twice the median distance of neighbouring beads]"
_threshold = click.option(
    "--threshold", type=float, metavar="NM", help="Loci this close are in contact." + _LENGTH
)
_resolution = click.option("--resolution", metavar="BP", help="Pool bins into windows this wide.")
_clusters = click.option("--clusters", type=int, metavar="K", help="How many.  [default: chosen]")
_members = click.option("--members", is_flag=True, help="Write a row per structure, not cluster.")


@click.group()
def analyse() -> None:
    """Measure a run: distances, maps, tracks and clusters."""


def _analysis() -> Any:
    """Imported when a command runs, so that help is quick."""
    return import_module("gwchrom.analysis")


def _tabular(*options: _options.Decorator, parallel: bool = True) -> _options.Decorator:
    """Make a command of a function from a run and these options to a table."""

    def decorate(function: Callable[..., "DataFrame"]) -> click.Command:
        @functools.wraps(function)
        def command(output: str | None, force: bool, bedgraph: bool = False, **given: Any) -> None:
            with _results.destination(output, force) as file:
                table = function(**given)
                _results.write(table, file, table.columns[3] if bedgraph else None)

        shared = [_results.output_option, _options.force_option]
        shared += [_options.cluster_options] * parallel
        decorated: Any = command
        for option in reversed([_options.run_argument, *options, *shared]):
            decorated = option(decorated)
        return _options.logging_options(analyse.command()(decorated))

    return decorate


def _rows(result: Any, *dims: str) -> "DataFrame":
    """The table. What the analysis chose or summed up, which has no column, is logged."""
    names = ("threshold_nm", "radius_nm", "total_sd_nm", "silhouette", "kmeans_agreement")
    for name in filter(result.attrs.__contains__, names):
        logger.info("%s: %.4g", name, result.attrs[name])
    if result.attrs.get("spread") == "cells" and "lower" in result:
        logger.info("sd, lower and upper describe the variation between cells, not uncertainty.")
    return _analysis().to_table(result, *dims)


@_tabular(
    click.argument("loci", metavar="[LOCUS LOCUS]", nargs=-1),
    click.option("--bedpe", metavar="FILE", help="Measure each pair of this file."),
    _threshold,
    click.option("--homologs", is_flag=True, help="Measure from one copy to another."),
)
def distance(run: str, loci: tuple[str, ...], bedpe: str | None, **options: Any) -> "DataFrame":
    """Distance and contact probability between loci."""
    if len(loci) != (2 if bedpe is None else 0):
        raise click.UsageError("Give two loci, or --bedpe FILE.")
    if bedpe is not None:
        return _rows(_analysis().distances(run, bedpe, **options), "pair")
    result = _analysis().distance(run, *loci, **options).drop_dims(["chain", "draw"])
    return _rows(result.expand_dims("pair"), "pair")


@_tabular(region_option, _threshold, bedgraph_option)
def homologs(**options: Any) -> "DataFrame":
    """The distance between the copies of each bin."""
    return _rows(_analysis().homolog_distance(**options), "bin")


@_options.logging_options
@analyse.command()
@_options.run_argument
@region_option
@_resolution
@structures_option(400)
@_results.output_option
@_options.force_option
@_options.cluster_options
def distance_map(output: str | None, force: bool, **options: Any) -> None:
    """Mean and SD of the distance of every pair of loci."""
    from gwchrom.analysis.files import write_map

    with _results.destination(output, force) as file:
        write_map(_analysis().distance_map(**options), file)


@_options.logging_options
@analyse.command()
@_options.run_argument
@click.option("-o", "--output", metavar="X.cool", required=True, help="The map to write.")
@_threshold
@structures_option(400)
@click.option("--fit/--no-fit", default=True, help="Print the fit to the input.  [default: on]")
@click.option("--input", metavar="MAP", help="Where the run's input is now, if it has moved.")
@_options.force_option
@_options.cluster_options
def coadd(**options: Any) -> None:
    """The co-added contact map as a .cool, and its fit."""
    result = _analysis().coadded_map(**options)
    if options["fit"]:
        with _results.destination(None, False) as file:
            _results.write(_rows(result, "stratum"), file)


@_tabular(region_option, _clusters, structures_option(200), _members)
def clusters(members: bool, **options: Any) -> "DataFrame":
    """Ward's clusters of structures, with weights and best members."""
    return _rows(_analysis().cluster_structures(**options), "structure" if members else "cluster")


@_tabular(
    region_option,
    structures_option(100),
    click.option("--mirror/--no-mirror", default=True, help="Allow mirror images.  [default: on]"),
    bedgraph_option,
    parallel=False,
)
def superpose(**options: Any) -> "DataFrame":
    """How far each bin strays once structures are superposed."""
    table = _rows(_analysis().superpose(**options), "bin")
    return table.drop(columns="copy", errors="ignore").drop_duplicates(["chrom", "start"])


@_tabular(
    click.option("-k", type=int, required=True, metavar="K", help="How many loci."),
    region_option,
    _resolution,
    structures_option(400),
)
def reliable(**options: Any) -> "DataFrame":
    """The K loci whose mutual distances vary least."""
    return _rows(_analysis().reliable_subset(**options), "bin")


@_tabular(
    region_option,
    click.option(
        "--measure",
        type=click.Choice(["density", "condensation", "looping"]),
        default="density",
        show_default=True,
        help="All bases in the sphere, those joined to its centre, or the rest.",
    ),
    click.option("--radius", type=float, metavar="NM", help="Of the sphere." + _LENGTH),
    structures_option(200),
    bedgraph_option,
)
def density(measure: str, **options: Any) -> "DataFrame":
    """Base density, condensation or looping along the genome."""
    return _rows(_analysis().density_tracks(**options).sel(measure=measure, drop=True), "bin")


@_tabular(region_option)
def scaling(**options: Any) -> "DataFrame":
    """Mean-squared distance against genomic distance."""
    return _rows(_analysis().mean_squared_distance(**options), "separation")


@_tabular(region_option, _clusters, structures_option(400), _members)
def curve_clusters(members: bool, **options: Any) -> "DataFrame":
    """HCPC clusters of the structures' scaling curves."""
    return _rows(_analysis().cluster_curves(**options), "structure" if members else "cluster")


@_tabular(click.argument("region1"), click.argument("region2"))
def regions(**options: Any) -> "DataFrame":
    """Compare the scaling curves of two regions."""
    return _rows(_analysis().compare_regions(**options), "separation")


@_tabular(
    click.option("--statistic", default="lp", show_default=True, help="A name in sample_stats."),
    parallel=False,
)
def scores(**options: Any) -> "DataFrame":
    """Test the structures' scores for normality."""
    return _rows(_analysis().score_normality(**options), "part")


@_tabular(
    region_option,
    click.option(
        "--centre",
        type=click.Choice(["nucleus", "chromosome"]),
        default="nucleus",
        show_default=True,
        help="What to measure from.",
    ),
    bedgraph_option,
)
def radial(**options: Any) -> "DataFrame":
    """Each bin's distance from the centre."""
    return _rows(_analysis().radial_position(**options), "bin")


@_tabular(
    click.option(
        "--region", "regions", multiple=True, help="May be repeated.  [default: each chromosome]"
    )
)
def gyration(**options: Any) -> "DataFrame":
    """Radius of gyration of chromosomes or regions."""
    return _rows(_analysis().radius_of_gyration(**options), "region")


@_tabular()
def neighbours(**options: Any) -> "DataFrame":
    """Distances between chromosomes, and which is nearest."""
    return _rows(_analysis().chromosome_neighbours(**options), "chrom1", "chrom2").dropna()
