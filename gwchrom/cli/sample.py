"""`gwchrom sample`."""

from typing import Any

import click

from gwchrom.cli import _driver, _options
from gwchrom.cli._session import Session
from gwchrom.config import load_settings


@click.command()
@_options.input_argument
@click.option("-o", "--output", required=True, metavar="RUN.zarr", help="The store to write.")
@click.option("--config", metavar="FILE", help="A YAML file of settings. Options override it.")
@_options.settings_options()
@_options.force_option
@_options.cluster_options
@_options.submit_option
@click.pass_obj
def sample(
    session: Session,
    uri: str,
    output: str,
    config: str | None,
    force: bool,
    nproc: int | None,
    scheduler: str | None,
    cluster: str | None,
    submit: bool,
    **settings: Any,
) -> int:
    """Sample an ensemble of structures from a Hi-C map.

    INPUT is a .cool, .mcool or .hic file, a URI such as map.mcool::/resolutions/100000, or a
    5C table.
    """
    checked = load_settings(config, **settings)
    if submit:
        queue = _driver.check_submit(scheduler, cluster)
        _check_before_queueing(uri, checked.resolution, output, force)
        return _driver.submit_job(session, queue, output)

    from gwchrom import api

    where: dict[str, Any] = {"nproc": nproc, "scheduler": scheduler, "cluster": cluster}
    _driver.offer_resume(session, output, where, force=force)
    run = api.sample(uri, output, force=force, progress=not session.quiet, **where, **vars(checked))
    return _driver.conclude(run)


def _check_before_queueing(uri: str, resolution: int | None, output: str, force: bool) -> None:
    """What can be checked without reading pixels, which is no work for a login node."""
    from gwchrom.contacts.formats import fivec_path, open_source
    from gwchrom.store import check_output

    check_output(output, force=force)
    if not fivec_path(uri):
        with open_source(uri, resolution):
            pass
