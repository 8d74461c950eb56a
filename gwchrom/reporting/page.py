"""The parts of a report, and their HTML. Templates escape all text that they are given."""

import base64
import io
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine

_WIDTH, _DPI = 10, 150
_TEMPLATES = Environment(
    loader=PackageLoader("gwchrom.reporting"), autoescape=True, undefined=StrictUndefined
)


@dataclass
class Section:
    anchor: str
    title: str
    blocks: list[dict[str, Any]] = field(default_factory=list)

    def say(self, text: str, kind: str = "text") -> None:
        """`kind` is "text", "heading" or "warning"."""
        self.blocks.append({"kind": kind, "text": text})

    def plot(self, caption: str, height: float, *rows: Sequence[Callable[..., Any]]) -> None:
        """A figure of rows of panels, each drawn by a function of `ax`."""
        figure = Figure((_WIDTH, height), layout=ConstrainedLayoutEngine(wspace=0.08, hspace=0.05))
        grid = figure.subplots(len(rows), len(rows[0]), squeeze=False)
        for row, cells in zip(rows, grid, strict=True):
            for draw, ax in zip(row, cells, strict=True):
                draw(ax=ax)
        figure.savefig(image := io.BytesIO(), format="png", dpi=_DPI, bbox_inches="tight")
        self.blocks.append({"kind": "figure", "text": caption, "png": encoded(image.getvalue())})

    def table(
        self, frame: pd.DataFrame, columns: Mapping[str, tuple[str, str]], fold: str = ""
    ) -> None:
        """`columns` gives headings and formats. With `fold`, that title opens the table."""
        columns = {name: how for name, how in columns.items() if frame[name].notna().any()}
        rows = [
            [_cell(row[name], style) for name, (_, style) in columns.items()]
            for row in frame.to_dict("records")
        ]
        self.blocks.append(
            {"kind": "table", "columns": list(columns.values()), "rows": rows, "text": fold}
        )


def _cell(value: Any, style: str) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "" if pd.isna(value) else format(value, style)


def encoded(data: bytes) -> str:
    return base64.b64encode(data).decode()


def render(template: str, **values: Any) -> str:
    return _TEMPLATES.get_template(template).render(**values)
