"""Hi-C files in, Contacts out. No other part of the package knows a file format for maps."""

from gwchrom.contacts.bed import read_bed
from gwchrom.contacts.read import read_contacts
from gwchrom.contacts.rearrangements import find_rearrangements
from gwchrom.contacts.regions import find_chromosome, parse_region
from gwchrom.contacts.summary import MapSummary, list_resolutions, summarise_map
from gwchrom.contacts.table import Contacts, Span

__all__ = [
    "Contacts",
    "MapSummary",
    "Span",
    "find_chromosome",
    "find_rearrangements",
    "list_resolutions",
    "parse_region",
    "read_bed",
    "read_contacts",
    "summarise_map",
]
