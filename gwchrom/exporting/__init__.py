"""Structures in the formats of other programs. docs/export.md describes each."""

from gwchrom.exporting.formats import FORMATS, export

__all__ = ["FORMATS", "export"]
