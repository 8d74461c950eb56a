import os
import pty
import re
import subprocess
import sys

from gwchrom.progress import PlainLines, Progress, progress_display


def play(show, updates):
    """Feed (time, stage, done, total[, rhat]) to a display that opened at time 0."""
    times = iter([0, *(update[0] for update in updates)])
    progress = Progress(show, clock=lambda: next(times))
    for _, *update in updates:
        progress.update(*update)


def test_time_left_comes_from_the_work_of_this_stage_in_this_run():
    readings = []
    updates = [
        (5, "warm-up", 0, 0),
        (50, "sampling", 600, 1000),
        (60, "sampling", 700, 1000, 1.25),
        (70, "sampling", 800, 4000),
        (80, "diagnosing", 1, 1),
    ]
    play(readings.append, updates)
    assert [reading.detail for reading in readings] == [
        "0%",
        "60%",
        "70%, R-hat 1.250, about 30 s left",
        "20%, R-hat 1.250, about 5 min left",
        "100%",
    ]


def test_an_hour_takes_few_plain_lines_and_misses_no_stage(capsys):
    updates = [(second, "sampling", second, 3600) for second in range(3600)]
    play(PlainLines(), [*updates, (3600, "diagnosing", 0, 1)])
    out, err = capsys.readouterr()
    lines = err.splitlines()
    assert not out and 15 < len(lines) < 40
    assert lines[1] == "[0:00:05] sampling: 0%, about 60 min left"
    assert lines[-1] == "[1:00:00] diagnosing: 0%"


def test_it_can_be_switched_off(capsys):
    for enabled, expected in ((False, ""), (True, "sampling: 50%\n")):
        with progress_display(enabled) as progress:
            progress.update("sampling", 1, 2)
        assert capsys.readouterr().err.partition("] ")[2] == expected


def test_on_a_terminal_logs_get_their_own_line_and_text_is_not_markup():
    script = """
import logging
from gwchrom.progress import progress_display
logger = logging.getLogger("gwchrom")
logger.addHandler(logging.StreamHandler())
with progress_display() as progress:
    progress.update("[bold]stage", 1, 2, 1.5)
    logger.warning("a [/red] note")
logger.warning("afterwards")
"""
    ours, theirs = pty.openpty()
    environment = os.environ | {"TERM": "xterm", "COLUMNS": "100"}
    with subprocess.Popen([sys.executable, "-c", script], stderr=theirs, env=environment):
        screen = b""
        while b"afterwards" not in screen and b"Traceback" not in screen:
            screen += os.read(ours, 4096)
    os.close(ours)
    os.close(theirs)
    assert b"\x1b[2Ka [/red] note\r\n" in screen  # the bar is erased first
    assert re.search(rb"\[bold\]stage.*50%, R-hat 1.500", screen)
