"""A run's own map, read again for whatever compares the run with it."""

from gwchrom.analysis.ensemble import Ensemble, RunLike
from gwchrom.config import load_settings
from gwchrom.contacts import Contacts, read_contacts
from gwchrom.errors import InputError


def read_input(ensemble: Ensemble, moved: RunLike | None, alternative: str) -> Contacts:
    """The map that a run was sampled from. InputError if it is gone or has changed."""
    uri = moved or ensemble.attributes["input"]
    remedy = f"Give the map with --input, {alternative}."
    try:
        contacts = read_contacts(
            str(uri), **load_settings(**ensemble.attributes["settings"]).reading
        )
    except InputError as error:
        raise InputError(f"The fit needs the run's input. {error} {remedy}") from None
    if contacts.checksum != ensemble.attributes["checksum"]:
        raise InputError(f"{uri} is not this run's map: its checksum differs. {remedy}")
    return contacts
