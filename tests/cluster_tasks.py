"""Stand-in tasks, in a module that workers in other processes can import."""

import os
import signal
import time
from pathlib import Path

from threadpoolctl import threadpool_info


def until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.02)
    return value


def echo(*args):
    return args


def blas_threads():
    return {pool["num_threads"] for pool in threadpool_info()}


def hold(gate):
    """Run until the file `gate` exists."""
    Path(f"{gate}.{os.getpid()}").touch()
    until(gate.exists)
    return os.getpid()


def holder(gate):
    """The process id of a worker that is running `hold`."""
    return int(until(lambda: list(gate.parent.glob(f"{gate.name}.*")))[0].suffix[1:])


def write_for_ever(path):
    while True:
        with path.open("a") as file:
            file.write("x")
        time.sleep(0.01)


def die():
    os.kill(os.getpid(), signal.SIGKILL)


def needs_variable(name):
    if name not in os.environ:
        raise FileNotFoundError(f"{name} is not visible")


class Counted:
    """Leaves a line in a file each time that a process receives it."""

    def __init__(self, path):
        self.path, self.ballast = path, bytes(5_000_000)

    def __setstate__(self, state):
        self.__dict__.update(state)
        with self.path.open("a") as file:
            print(os.getpid(), file=file)


def weigh(counted):
    return len(counted.ballast)


class Bulk:
    """Dask takes it for `size` bytes, but it costs nothing to send."""

    def __init__(self, size):
        self.size = size

    def __sizeof__(self):
        return self.size


def stand_in(seconds, size, *inputs):
    time.sleep(seconds)
    return Bulk(size)
