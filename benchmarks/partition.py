"""A run across three network namespaces, one of which is cut off part-way. Needs root.

    python benchmarks/partition.py [--run split] [--seed N]

The driver and the scheduler are in one namespace, and a worker is in each of the others. None has a
route to anything else. The cut drops packets silently, and leaves the worker its view of the store.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from cluster_tasks import until
from faults.rig import PATIENCE, PROFILES, Rig
from faults.trials import SAMPLING, Trial

from gwchrom.cluster.jobqueue import WORKER_SILENCE_SECONDS

NETWORK = "10.77.0"


def ip(words, prefix=()):
    subprocess.run([*prefix, "ip", *words.split()], check=True)


def namespace(pid="self"):
    return Path(f"/proc/{pid}/ns/net").readlink()


@contextmanager
def host(number):
    """A namespace on the bridge. It lasts while `cat` reads our pipe, so it cannot outlive us."""
    with subprocess.Popen(["unshare", "--net", "cat"], stdin=subprocess.PIPE) as holder:
        until(lambda: namespace(holder.pid) != namespace())
        inside = ["nsenter", "--net", "--target", str(holder.pid)]
        ip(f"link add port{number} type veth peer name eth0 netns {holder.pid}")
        ip(f"link set port{number} master hub up")
        for words in (f"addr add {NETWORK}.{number}/24 dev eth0", "link set eth0 up"):
            ip(words, inside)
        ip("link set lo up", inside)
        yield {"host": f"{NETWORK}.{number}", "prefix": inside}


def cut_off_a_host(rig, options):
    with host(2) as first, host(3) as second, Trial(rig, options.run, SAMPLING, options.seed) as t:
        t.start(rig.scheduler([first, second]))
        victim, began = rig.workers.index(t.worker()) + 2, time.monotonic()
        assert len({namespace(), *(namespace(worker.pid) for worker in rig.workers)}) == 3
        ip(f"link set port{victim} nomaster")
        t.trap.release()
        print(f"Cut off host {victim} as it wrote {t.held}.", flush=True)
        until(lambda: len(rig.client.nthreads()) == 1, PATIENCE)
        print(f"The scheduler gave it up after {time.monotonic() - began:.0f} s.", flush=True)
        t.driver.process.wait(PATIENCE)
        print(f"The driver ended {time.monotonic() - began:.0f} s after the cut.", flush=True)
        t.conclude()
        print("The run is identical to an undisturbed one.")
        rig.reset()


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--run", choices=PROFILES, default="split")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--outer", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.outer in (None, str(namespace())):
        command = [sys.executable, *sys.argv, "--outer", str(namespace())]
        os.execvp("unshare", ["unshare", "--net", *command])
    for words in ("link set lo up", "link add hub type bridge", "link set hub up"):
        ip(words)
    ip(f"addr add {NETWORK}.1/24 dev hub")
    patience = {"DASK_DISTRIBUTED__SCHEDULER__WORKER_TTL": f"{WORKER_SILENCE_SECONDS}s"}
    with tempfile.TemporaryDirectory() as top, Rig(Path(top), f"{NETWORK}.1", **patience) as rig:
        cut_off_a_host(rig, options)


if __name__ == "__main__":
    main()
