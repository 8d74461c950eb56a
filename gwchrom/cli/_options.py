"""Options that commands share. Those of the settings are generated from their declarations."""

import logging
from collections.abc import Callable, Collection
from dataclasses import Field, fields
from typing import Any

import click

from gwchrom.cli._session import Session, logger
from gwchrom.config import Settings, parse_setting

Decorator = Callable[[Any], Any]


def _together(*options: Decorator) -> Decorator:
    def decorate(command: Any) -> Any:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def settings_options(names: Collection[str] | None = None, *, defaults: bool = True) -> Decorator:
    """An option for each setting. One that is not given is None, so a config file can set it."""
    chosen = (setting for setting in fields(Settings) if names is None or setting.name in names)
    return _together(*(_setting_option(setting, defaults) for setting in chosen))


def _setting_option(setting: Field[Any], show_default: bool) -> Decorator:
    name, default, text = flag(setting.name), setting.default, setting.metadata["help"]
    kind: dict[str, Any] = {"metavar": setting.metadata["metavar"]}
    if isinstance(default, bool):
        text += f"  [default: {'on' if default else 'off'}]"
        name, kind = f"{name}/--no-{name[2:]}", {"default": None}
    elif isinstance(default, tuple):
        text += " May be repeated."
        kind["multiple"] = True
    elif default is not None and show_default:
        text += f"  [default: {default}]"
    if setting.name == "circular":
        kind |= {"is_flag": False, "flag_value": "all", "metavar": "[CHROM]"}
    return click.option(name, help=text, callback=_parse, **kind)


def _parse(context: click.Context, option: click.Parameter, value: Any) -> Any:
    return None if value in (None, ()) else parse_setting(str(option.name), value)


def _switch(*names: str, **keywords: Any) -> Decorator:
    """A flag that acts on the session, and that the command does not receive."""

    def remember(context: click.Context, option: click.Parameter, given: bool) -> None:
        if not given:
            return
        session = context.find_object(Session) or Session([])
        if option.name in ("verbose", "debug"):
            logger.setLevel(logging.DEBUG)
        elif option.name == "quiet":
            logger.setLevel(logging.WARNING)
        if option.name != "verbose":
            setattr(session, str(option.name), True)

    return click.option(
        *names, is_flag=True, is_eager=True, expose_value=False, callback=remember, **keywords
    )


def logging_options(command: click.Command) -> click.Command:
    _switch("-q", "--quiet", help="Show no progress, and log only warnings.")(command)
    _switch("-v", "--verbose", help="Log details.")(command)
    _switch("-d", "--debug", help="Log details, and show the traceback of an error.")(command)
    return command


nproc_option = click.option(
    "-p",
    "--nproc",
    type=click.IntRange(min=1),
    metavar="N",
    help="Cores to use on this machine.  [default: all]",
)
cluster_options = _together(
    nproc_option,
    click.option(
        "--scheduler", metavar="ADDRESS", help="Run on this Dask scheduler, or scheduler file."
    ),
    click.option(
        "--cluster", metavar="FILE", help="Run on the job queue that this file describes."
    ),
)
submit_option = _together(
    click.option("--submit", is_flag=True, help="With --cluster, run this command as a job too."),
    _switch("--submitted", hidden=True),
)
force_option = click.option("-f", "--force", is_flag=True, help="Replace the output if it exists.")
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
run_argument = click.argument("run", metavar="RUN.zarr")
input_argument = click.argument("uri", metavar="INPUT")
