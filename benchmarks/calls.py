"""Time Python calls as a notebook makes them: after the imports, but each in a new process."""

import logging
import multiprocessing
import os
import resource
import time
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from math import nan

from harness import Cost

CPU_LIMIT = 90  # seconds, after which a feature is stopped and shown as failed
_PARTS = ("api", "analysis", "cluster", "exporting", "presets", "reporting", "simulation")
_context = multiprocessing.get_context("forkserver")
_context.set_forkserver_preload(["cooler", "zarr", *(f"gwchrom.{part}" for part in _PARTS)])


def limit_cpu():
    resource.setrlimit(resource.RLIMIT_CPU, (CPU_LIMIT, CPU_LIMIT))


def apart(folder, function, *arguments):
    """Call a function in that folder. This process must stay small: commands inherit its peak."""
    with ProcessPoolExecutor(1, _context, _enter, (folder,)) as pool:
        return pool.submit(function, *arguments).result()


def _enter(folder):
    os.chdir(folder)
    logging.getLogger("gwchrom").setLevel(logging.ERROR)


def timed_call(folder, code):
    try:
        return apart(folder, _timed, code)
    except BrokenProcessPool:
        return Cost(1, nan, nan, nan, "killed")
    except Exception as error:
        return Cost(1, nan, nan, nan, repr(error))


def namespace():
    import cooler

    import gwchrom
    from gwchrom import analysis
    from gwchrom.contacts import read_contacts

    return dict(gwchrom=gwchrom, analysis=analysis, cooler=cooler, read_contacts=read_contacts)


def _timed(code):
    names = namespace()
    limit_cpu()
    cpu, wall = time.process_time(), time.monotonic()
    exec(code, names)
    cpu, wall = time.process_time() - cpu, time.monotonic() - wall
    own, children = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    memory = (own.ru_maxrss + children.ru_maxrss) * 1024 / 1e9
    return Cost(0, cpu + children.ru_utime + children.ru_stime, wall, memory, "")
