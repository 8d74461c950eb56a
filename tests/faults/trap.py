"""Hold one chosen write between its temporary file and its rename, so a fault can be aimed at it.

Drivers and workers load this module. A held run cannot end, so no fault depends on timing.
"""

import json
import os
import re
import sys
import time
from contextlib import suppress
from pathlib import Path

VARIABLE = "FAULT_TRAPS"  # the folder through which the harness and the processes talk


class Trap:
    """The first write to `target`, a pattern, of the text `holding`, while `after` exists."""

    def __init__(self, folder, target, *, after=None, holding=""):
        self._held = folder / "held"
        draft = folder / "draft"
        draft.write_text(json.dumps([target, str(after or folder), holding]))
        draft.rename(folder / "armed")

    def caught(self):
        """The process id and the temporary file of the held write, or None."""
        with suppress(FileNotFoundError):
            pid, partial = json.loads(self._held.read_text())
            return pid, Path(partial)

    def release(self):
        self._held.unlink()


def _watch(event, arguments):
    if event != "os.rename" or not str(arguments[0]).endswith(".partial"):
        return
    folder, partial = Path(os.environ[VARIABLE]), Path(arguments[0])
    try:
        target, after, holding = json.loads((folder / "armed").read_text())
        if not (re.search(f"{target}$", str(arguments[1])) and Path(after).exists()):
            return
        if holding.encode() not in partial.read_bytes():
            return
        (folder / "armed").rename(folder / "sprung")  # only one writer can
    except FileNotFoundError:
        return
    mine = json.dumps([os.getpid(), str(partial)])
    (folder / "sprung").write_text(mine)
    (folder / "sprung").rename(folder / "held")
    with suppress(FileNotFoundError):
        while (folder / "held").read_text() == mine:
            time.sleep(0.02)


def dask_setup(server=None):
    sys.addaudithook(_watch)
