"""`gwchrom compare`."""

from contextlib import ExitStack
from typing import Any

import click

from gwchrom.cli import _options, _results


@click.command()
@click.argument("runs", metavar="[A.zarr B.zarr]", nargs=-1)
@click.option("-a", metavar="RUN.zarr", multiple=True, help="A replicate of A. May be repeated.")
@click.option("-b", metavar="RUN.zarr", multiple=True, help="A replicate of B. May be repeated.")
@_results.region_option
@click.option(
    "--window", default=5, show_default=True, metavar="N", help="Bins on each side of a locus."
)
@click.option("--fdr", default=0.05, show_default=True, metavar="Q", help="False discovery rate.")
@click.option(
    "--matched", is_flag=True, help="Depths and weights are equal: let replicates set the noise."
)
@_results.structures_option(200)
@click.option("--members", metavar="FILE", help="Also write each structure's pooled cluster.")
@click.option("--report", metavar="X.html", help="Also write a report, as one offline page.")
@_results.bedgraph_option
@_results.output_option
@_options.force_option
@_options.cluster_options
def compare(
    runs: tuple[str, ...],
    a: tuple[str, ...],
    b: tuple[str, ...],
    members: str | None,
    report: str | None,
    bedgraph: bool,
    output: str | None,
    force: bool,
    **options: Any,
) -> None:
    """Find the loci that are more or less compact in B than in A.

    Give two runs, or replicates: -a A1.zarr -a A2.zarr -b B1.zarr -b B2.zarr. The table of loci
    goes to stdout or -o, and the verdict to stderr.
    """
    if len(runs) == 2 and not a and not b:
        a, b = runs[:1], runs[1:]
    elif runs or not a or not b:
        raise click.UsageError("Give two runs, or put -a or -b before each run of each side.")
    if members is not None and members == (output or "-"):
        raise click.UsageError("--members needs a file of its own.")
    if report is not None and report in (output or "-", members):
        raise click.UsageError("--report needs a file of its own.")
    from gwchrom import analysis

    with ExitStack() as stack:
        file = stack.enter_context(_results.destination(output, force))
        second = stack.enter_context(_results.destination(members, force)) if members else None
        page = stack.enter_context(_results.destination(report, force)) if report else None
        result = analysis.compare(a, b, **options)
        click.echo(result.verdict, err=True)
        if page:
            from gwchrom.reporting import comparison_html

            page.write(comparison_html(result))
        if second:
            table = analysis.to_table(result.structures, "structure")
            _results.write(table.assign(run=result.runs["run"].values[table["run"]]), second)
        track = "log2_ratio" if bedgraph else None
        _results.write(analysis.to_table(result.loci, "bin"), file, track)
