"""The file that carries a run's TLS key to its jobs, and those that killed drivers left.

Runs may share the folder. A file's name gives its driver's host and process, and the driver keeps
touching it, which is all that another host can go by.
"""

import os
import re
import socket
import threading
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil

from gwchrom.cluster.spec import ClusterSpec
from gwchrom.errors import InputError

RENEW_SECONDS = 10.0
STALE_SECONDS = 120.0  # longer than NFS caches a file's times
_NAME = re.compile(r"\.gwchrom-(.+)-(\d+)-[0-9a-f]{32}\.pem")


@contextmanager
def key_file(spec: ClusterSpec, security: Any) -> Iterator[Path]:
    """The run's key and self-signed certificate, readable by their owner alone."""
    path = spec.key_folder / f".gwchrom-{_host()}-{os.getpid()}-{uuid.uuid4().hex}.pem"
    text, ended = security.tls_worker_key + security.tls_worker_cert, threading.Event()

    def renew() -> None:
        try:
            os.utime(path)
        except FileNotFoundError:  # at the start, or swept up while this driver was suspended
            path.touch(0o600, exist_ok=False)
            path.write_text(text)
        _remove_stale(path)

    def keep() -> None:
        while not ended.wait(RENEW_SECONDS):
            with suppress(OSError):
                renew()

    with ExitStack() as stack:
        try:
            stack.callback(_remove, path)
            renew()
        except OSError as error:
            raise InputError(
                f"Cannot write the run's TLS key in {spec.key_folder} ({error.strerror}). "
                f"Set 'shared_temp_directory' in {spec.path} to a folder that workers can read."
            ) from error
        keeper = threading.Thread(target=keep, name="gwchrom-key", daemon=True)
        keeper.start()
        stack.callback(keeper.join)
        stack.callback(ended.set)
        yield path


def _host() -> str:
    return socket.gethostname().replace("/", "_")


def _remove(path: Path) -> None:
    with suppress(OSError):
        path.unlink()


def _remove_stale(own: Path) -> None:
    ours = own.stat()  # just touched, so both times come from the file system's clock
    for path in own.parent.glob(".gwchrom-*.pem"):
        if name := _NAME.fullmatch(path.name):
            with suppress(OSError):
                theirs = path.lstat()
                dead = name[1] == _host() and not psutil.pid_exists(int(name[2]))
                silent = ours.st_mtime - theirs.st_mtime > STALE_SECONDS
                if theirs.st_uid == ours.st_uid and (dead or silent):
                    path.unlink()
