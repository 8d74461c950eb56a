"""How a run scales with its workers.

    python benchmarks/scaling.py STORE
    python benchmarks/scaling.py --speedup MAP [options of gwchrom sample]

The first times the tasks of a store's sweeps, runs their graph as stand-ins on a real scheduler,
and projects it onto up to 1,024 one-core workers. It only reads the store. The second times whole
runs on one worker and on two, and needs two idle cores.
"""

import argparse
import asyncio
import heapq
import os
import pickle
import resource
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from types import SimpleNamespace

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

import numpy as np
import psutil
from cluster_tasks import stand_in, until
from services import Cluster, import_path
from threadpoolctl import threadpool_limits

from gwchrom.cluster import connect
from gwchrom.config import load_settings
from gwchrom.model.genome import Model
from gwchrom.scheduling import plan, tasks
from gwchrom.scheduling.default import DefaultMethod
from gwchrom.store import SEGMENT_DRAWS, open_store, schema

WORKERS = (16, 32, 64, 128, 256, 512, 1024)
REPLAYED_SWEEPS = 15  # of a round; what a round does once is scaled to match
THROUGHPUT_TASKS = 1500


@dataclass(eq=False)
class Node:
    """A task of the driver's graph, or a shared value."""

    function: object = None
    arguments: tuple = ()
    priority: float = 0
    lasting: bool = True  # it serves every round, so it reaches a worker once
    value: object = None

    @property
    def name(self):
        return self.function.__name__

    @property
    def inputs(self):
        flat = (x for a in self.arguments for x in (a if isinstance(a, list) else [a]))
        return [x for x in flat if isinstance(x, Node) and x.function]

    @property
    def kind(self):
        """Tasks of one kind do the same work: they differ in the sweep, but not in the crew."""
        parts = (a for a in self.arguments if isinstance(a, tasks.Territory))
        return self.name, *(x for x in self.inputs if x.lasting), *map(repr, parts)


class Graphs:
    """An executor that only notes what the real driver submits."""

    def __init__(self, store, scratch):
        saved = store.attributes()
        if saved["settings"]["preset"] != "default":
            sys.exit("Only the default preset's sweeps can be replayed.")
        self.plan, self._cores, self._nodes = plan.Plan.from_json(saved["plan"]), 1, []
        self.round_sweeps = SEGMENT_DRAWS * self.plan.thinning
        self._store = replace(store, path=str(scratch))  # tasks write here
        self._store.files.write(schema.RUN_ID, store.run_id.encode())
        name = tasks.checkpoint_name(0, self.plan.round)
        self._store.write_checkpoint(name, store.read_checkpoint(name))
        model = Model(**store.read_checkpoint("model"))
        settings, writer = load_settings(**saved["settings"]), SimpleNamespace(store=self._store)
        self._method = DefaultMethod(writer, model, settings, self, None)
        self.crews = self._method._engine(self.plan).crews
        self.engine = self._nodes

    def share(self, value):
        return Node(value=value)

    def submit(self, function, *arguments, priority=0):
        self._nodes.append(Node(function, arguments, priority))
        return self._nodes[-1]

    def cores(self):
        return self._cores

    def round(self, sweeps, *, chains=1, cores=2):
        """One chain's tasks, inputs first, split or batched as the driver would have them."""
        self._cores, self._nodes = cores, []
        self._method.store = replace(self._store, chains=chains)
        job = tasks.Job(self._store, 0, 0, self.plan.round, sweeps, 0, self.plan.thinning)
        self._method.submit(self.plan, job)
        for node in self._nodes:
            node.lasting = False
        return self._nodes


def resolve(argument):
    if isinstance(argument, list):
        return list(map(resolve, argument))
    return argument.value if isinstance(argument, Node) else argument


def run_task(node):
    began = time.thread_time()
    node.value = node.function(*map(resolve, node.arguments))
    return time.thread_time() - began


class Costs:
    """The CPU seconds and the result's bytes of each kind of task, from real sweeps."""

    def __init__(self, graphs):
        self._graphs, timed, self.bytes = graphs, defaultdict(list), defaultdict(int)
        self.building = sum(map(run_task, graphs.engine))
        for node in graphs.round(1)[:-2]:  # loads the kernels
            run_task(node)
        *sweeps, write, save = graphs.round(graphs.plan.thinning)
        *given, seen = write.arguments
        write.arguments = (*given, seen * SEGMENT_DRAWS)  # a whole segment
        for node in [*sweeps, write, save]:
            timed[node.kind].append(run_task(node))
        for node in [*graphs.engine, *sweeps, write]:
            buffers = []  # out of band, so that large arrays are not copied
            size = len(pickle.dumps(node.value, 5, buffer_callback=buffers.append))
            self.bytes[node if node.lasting else node.kind] = size + sum(
                buffer.raw().nbytes for buffer in buffers
            )
        self._seconds = {kind: np.mean(values) for kind, values in timed.items()}
        self._once = {sweeps[0].kind, write.kind, save.kind}
        whole = graphs.round(graphs.round_sweeps)
        self.sweep = sum(self.seconds(whole, graphs.round_sweeps)) / graphs.round_sweeps
        self.tasks_per_sweep = len(whole) / graphs.round_sweeps

    def seconds(self, nodes, sweeps):
        if len(nodes) == 1:
            return [self.sweep * sweeps]
        share = sweeps / self._graphs.round_sweeps
        kinds = [node.kind for node in nodes]
        return [self._seconds[kind] * (share if kind in self._once else 1) for kind in kinds]

    def show(self):
        print("task\tkinds\tleast ms\tmost ms\tsum ms\tlargest result MB")
        for name in dict.fromkeys(kind[0] for kind in self._seconds):
            kinds = [kind for kind in self._seconds if kind[0] == name]
            ms = [1e3 * self._seconds[kind] for kind in kinds]
            size = max(self.bytes[kind] for kind in kinds) / 1e6
            print(f"{name}\t{len(ms)}\t{min(ms):.2f}\t{max(ms):.2f}\t{sum(ms):.2f}\t{size:.2f}")
        root, *crews = (self.bytes[node] / 1e6 for node in self._graphs.engine)
        print(f"A sweep: {self.sweep:.3f} CPU s in {self.tasks_per_sweep:.1f} tasks.")
        print(f"Terms: {root:.0f} MB in the root and {sum(crews):.0f} MB in the crews,", end=" ")
        print(f"built in {self.building:.1f} CPU s.")


def replay(graphs, costs, chains, workers, overhead, bandwidth, sweeps=REPLAYED_SWEEPS):
    """The seconds in which every chain makes a sweep, and what limits them.

    A free worker takes the ready task of highest priority. Every task first passes through one
    scheduler, then holds its worker for a round trip, for fetching its inputs and for its work.
    """
    nodes = graphs.round(sweeps, chains=chains, cores=workers)
    sweeps = sweeps if len(nodes) > 1 else graphs.round_sweeps  # a batched round is cheap to replay
    index = {node: i for i, node in enumerate(nodes)}
    busy, path, needs, followers = [], [], [], [[] for _ in nodes]
    for i, (node, work) in enumerate(zip(nodes, costs.seconds(nodes, sweeps), strict=True)):
        inputs = [x for x in node.inputs if not x.lasting]
        moves = sorted(costs.bytes[x.kind] / bandwidth for x in inputs)
        if moves and moves[-1] > work:  # the task goes to that input instead
            moves.pop()
        busy.append(work + sum(moves) + overhead.trip)
        path.append(busy[i] + max((path[index[x]] for x in inputs), default=0))
        needs.append(len(inputs))
        for x in inputs:
            followers[index[x]].append(i)
    missing, ready, free, clerk = [list(needs) for _ in range(chains)], [], workers, 0.0
    events = []  # (time, whether the task is done or only scheduled, chain, task)

    def schedule(now, chain, i):
        nonlocal clerk
        clerk = max(clerk, now) + overhead.scheduler
        heapq.heappush(events, (clerk, False, chain, i))

    for chain in range(chains):
        schedule(0.0, chain, 0)
    while events:
        now, done, chain, i = heapq.heappop(events)
        if done:
            free += 1
            for follower in followers[i]:
                missing[chain][follower] -= 1
                if not missing[chain][follower]:
                    schedule(now, chain, follower)
        else:
            heapq.heappush(ready, (-nodes[i].priority, i, chain))
        while free and ready:
            _, i, chain = heapq.heappop(ready)
            free -= 1
            heapq.heappush(events, (now + busy[i], True, chain, i))
    bounds = {
        "work": chains * sum(busy) / workers,
        "path": max(path),
        "scheduler": chains * len(nodes) * overhead.scheduler,
    }
    return now / sweeps, max(bounds, key=bounds.get)


def run_stand_ins(executor, graphs, costs, chains, sweeps, *, pace):
    """Submit the split graph with tasks that sleep `pace` times as long. Returns its size."""
    made, ends = {}, []

    def submit(node, seconds):
        size = costs.bytes[node if node.lasting else node.kind]
        call = partial(stand_in, seconds, size)
        call.__name__ = node.name  # the scheduler learns durations by name
        return executor.submit(call, [made[x] for x in node.inputs], priority=node.priority)

    made = lasting = {node: submit(node, 0) for node in graphs.engine}
    nodes = graphs.round(sweeps)
    for _ in range(chains):
        made = dict(lasting)
        for node, seconds in zip(nodes, costs.seconds(nodes, sweeps), strict=True):
            made[node] = submit(node, pace * seconds)
        ends.append(made[nodes[-1]])
    made.clear()  # as in the driver, only the terms and the ends are held
    for end in ends:
        end.result()
    return len(lasting) + chains * len(nodes)


def cpu_seconds(pids):
    return np.array([sum(psutil.Process(pid).cpu_times()[:2]) for pid in pids])


def cpu_per_task(executor, graphs, costs, pids, chains):
    sweeps = max(1, round(THROUGHPUT_TASKS / chains / costs.tasks_per_sweep))
    before = cpu_seconds(pids)
    count = run_stand_ins(executor, graphs, costs, chains, sweeps, pace=0)
    return (cpu_seconds(pids) - before) / count


def round_trip(executor):
    """The least time that a task adds to a line of empty ones; load only adds to it."""
    future, stamps = executor.submit(time.sleep, 0.5), []
    for _ in range(40):
        stamps.append(future := executor.submit(_stamp, future))
    return float(np.quantile(np.diff([stamp.result() for stamp in stamps]), 0.25))


def _stamp(_):
    return time.monotonic()


async def serve_workers(address, count):
    """Real workers that share one process, since the machine cannot hold a process for each."""
    import dask.config
    from distributed import Worker

    quiet = {"worker.profile.enabled": False, "worker.http.routes": []}
    quiet |= {"admin.system-monitor.interval": "1h", "admin.tick.interval": "1s"}
    dask.config.set({f"distributed.{key}": value for key, value in quiet.items()})
    where = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    workers = [await Worker(address, nthreads=1, memory_limit=0, **where) for _ in range(count)]
    await workers[0].finished()


def on_real_scheduler(folder, graphs, costs, workers, bandwidth):
    with closing(Cluster(folder)) as cluster:
        command = [sys.executable, __file__, cluster.address, "--serve", str(workers)]
        host = subprocess.Popen(command, env=os.environ | {"PYTHONPATH": import_path()})
        cluster.processes.insert(0, host)
        with connect(scheduler=cluster.address) as executor:
            until(lambda: executor.cores() == workers, 300)
            pids, chains = (os.getpid(), cluster.scheduler.pid, host.pid), max(4, workers // 8)
            driver, scheduler, worker = cpu_per_task(executor, graphs, costs, pids, chains)
            # With --cluster, the driver and the scheduler share a process.
            overhead = SimpleNamespace(scheduler=driver + scheduler, trip=round_trip(executor))
            # Slowed so that this machine's overhead is small, and placement alone decides.
            pace = max(1, 0.1 * costs.tasks_per_sweep / costs.sweep)
            run_stand_ins(executor, graphs, costs, 1, 1, pace=pace)  # teaches the durations
            began, sweeps = time.monotonic(), 2 * graphs.plan.thinning
            run_stand_ins(executor, graphs, costs, 4, sweeps, pace=pace)
            took = time.monotonic() - began
    paced = SimpleNamespace(scheduler=overhead.scheduler / pace, trip=overhead.trip / pace)
    expected = replay(graphs, costs, 4, workers, paced, bandwidth * pace, sweeps)[0] * pace * sweeps
    milliseconds = [f"{1e3 * s:.2f}" for s in (driver, scheduler, worker, overhead.trip)]
    rest = f"{1 / scheduler:.0f}\t{share(costs, driver + scheduler + worker):.1%}"
    print(workers, *milliseconds, rest, f"{took:.1f}\t{expected:.1f}", sep="\t", flush=True)
    return overhead


def share(costs, per_task):
    spent = per_task * costs.tasks_per_sweep
    return spent / (spent + costs.sweep)


def project(options, folder):
    if options.crew_work:
        plan.CREW_WORK = options.crew_work
    graphs, bandwidth = Graphs(open_store(options.path), folder), options.bandwidth * 1e9
    if len(graphs.crews) == 1:
        sys.exit("This store has one crew, so its rounds are never split. Try --crew-work.")
    print(f"Measured: the tasks of a sweep, at the stage '{graphs.plan.stage}'")
    with threadpool_limits(1):
        costs = Costs(graphs)
    costs.show()
    with connect(nproc=1) as executor:
        (local,) = cpu_per_task(executor, graphs, costs, [os.getpid()], 4)
    print(f"In one process, scheduling takes {1e3 * local:.2f} CPU ms a task:", end=" ")
    print(f"{share(costs, local):.1%} of a split round.")

    print("\nMeasured: stand-ins on a real scheduler. Times per task are CPU ms, except the trip")
    print("workers\tdriver\tscheduler\tworker\ttrip ms\ttasks per scheduler s\tshare", end="\t")
    print("4 sleeping chains s\ttheir replay s")
    overheads = {n: on_real_scheduler(folder, graphs, costs, n, bandwidth) for n in options.real}

    print(f"\nProjection: efficiency in sampling, at an assumed {options.bandwidth:g} GB/s.")
    print("The limit: the work itself, the longest path through a chain, or the scheduler.")
    print("workers", *(f"{chains} chains" for chains in options.chains), sep="\t")
    for workers in WORKERS:
        overhead, cells = overheads[min(overheads, key=lambda n: abs(np.log(n / workers)))], []
        for chains in options.chains:
            seconds, limit = replay(graphs, costs, chains, workers, overhead, bandwidth)
            efficiency = chains * costs.sweep / (workers * seconds)
            cells.append(f"{efficiency:.0%} ({limit})")
        print(workers, *cells, sep="\t")


def speedup(options, settings, folder):
    def run(*arguments):
        command = [sys.executable, "-m", "gwchrom", "sample", options.path, *settings, *arguments]
        began = time.monotonic()
        done = subprocess.run([*command, "-qfo", folder / "run.zarr"], stdout=subprocess.DEVNULL)
        if done.returncode not in (0, 3):
            sys.exit(done.returncode)
        return time.monotonic() - began, open_store(folder / "run.zarr").read_positions()

    def on_processes(workers):
        with closing(Cluster(folder)) as cluster:
            for _ in range(workers):
                cluster.worker()
            with connect(scheduler=cluster.address) as executor:
                until(lambda: executor.cores() == workers)
            return run("--scheduler", cluster.address)

    ways = {"processes": on_processes, "threads": lambda workers: run("-p", str(workers))}
    print("workers\tone s\ttwo s\tspeed-up\tsame draws")
    for name in options.workers:
        # Two first: if kernels must be compiled, that lowers the speed-up.
        (two, second), (one, first) = ways[name](2), ways[name](1)
        print(f"{name}\t{one:.1f}\t{two:.1f}\t{one / two:.2f}\t{np.array_equal(first, second)}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0], allow_abbrev=False)
    add, counts = parser.add_argument, {"type": int, "nargs": "+", "metavar": "N"}
    add("path", metavar="STORE|MAP")
    add("--real", default=[16, 256], help="workers on the real scheduler", **counts)
    add("--for-chains", dest="chains", default=[4, 16, 64, 256, 1024], **counts)
    add("--bandwidth", type=float, default=1.0, help="GB/s between workers")
    add("--crew-work", type=int, help="lower it to split a small store's rounds")
    add("--speedup", action="store_true")
    add("--workers", nargs="+", choices=(ways := ["processes", "threads"]), default=ways)
    add("--serve", type=int, help=argparse.SUPPRESS)
    options, settings = parser.parse_known_args()
    if settings and not options.speedup:
        parser.error(f"unrecognized arguments: {' '.join(settings)}")
    resource.setrlimit(resource.RLIMIT_NOFILE, [resource.getrlimit(resource.RLIMIT_NOFILE)[1]] * 2)
    if options.serve:
        return asyncio.run(serve_workers(options.path, options.serve))
    with tempfile.TemporaryDirectory() as folder:
        if options.speedup:
            return speedup(options, settings, Path(folder))
        return project(options, Path(folder))


if __name__ == "__main__":
    main()
