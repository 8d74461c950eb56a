"""One driver at a time.

The driver rewrites a lease file every few seconds. A newcomer watches that file, and takes over if
it stays unchanged; no clocks are compared. On the driver's own host, `flock` answers at once.
`flock` alone would not do, since S3 lacks it and some cluster file systems keep it to one host.
"""

import errno
import fcntl
import json
import os
import socket
import threading
import time
import uuid
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

from gwchrom.errors import InputError
from gwchrom.store import schema
from gwchrom.store.files import Files, LocalFiles, StorageError, explained

BEAT_SECONDS = 2.0
PATIENCE_SECONDS = 12.0
_NO_FLOCK = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP)


class StoreBusy(InputError):
    """Another driver holds the store."""


def _lease(files: Files) -> dict[str, Any] | None:
    data = files.read(schema.LEASE)
    return json.loads(data) if data else None


def _busy(files: Files, lease: dict[str, Any] | None) -> StoreBusy:
    who = f"process {lease['pid']} on {lease['host']}" if lease else "another process"
    return StoreBusy(f"{files.root} is in use by {who}. Wait for it to end, or stop it.")


def _flock_decides(files: Files, lease: dict[str, Any]) -> bool:
    return (
        isinstance(files, LocalFiles) and lease["flock"] and lease["host"] == socket.gethostname()
    )


def _is_flocked(files: Files) -> bool:
    try:
        with Path(files.root, schema.LOCK).open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except (BlockingIOError, FileNotFoundError) as error:
        return isinstance(error, BlockingIOError)
    return False


def _is_renewed(files: Files, lease: dict[str, Any]) -> bool:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while time.monotonic() < deadline:
        time.sleep(BEAT_SECONDS / 4)
        if (latest := _lease(files)) != lease:
            return latest is not None
    return False


def current_driver(files: Files) -> str | None:
    """Who appears to hold the store. This never waits, so it trusts another host's clock."""
    lease = _lease(files)
    if lease is None:
        return None
    if _flock_decides(files, lease):
        alive = _is_flocked(files)
    else:
        alive = time.time() - lease["time"] < PATIENCE_SECONDS
    return f"process {lease['pid']} on {lease['host']}" if alive else None


def refuse_if_held(files: Files) -> None:
    """Raise StoreBusy if a driver is plainly alive. This writes nothing, and seldom waits."""
    lease = _lease(files) if current_driver(files) else None
    if lease and (_flock_decides(files, lease) or _is_renewed(files, lease)):
        raise _busy(files, lease)


class DriverLock:
    """Held from construction until `release`, or until the process dies."""

    def __init__(self, files: Files) -> None:
        self._files, self._token = files, uuid.uuid4().hex
        self._released = threading.Event()
        self._file = self._flock() if isinstance(files, LocalFiles) else None
        try:
            lease = _lease(files)
            if lease and not _flock_decides(files, lease) and _is_renewed(files, lease):
                raise _busy(files, lease)
            self._renew()
        except BaseException:
            self._unflock()
            raise
        self._heart = threading.Thread(target=self._beat, name="gwchrom-lease", daemon=True)
        self._heart.start()

    def _flock(self) -> IO[bytes] | None:
        path = Path(self._files.root, schema.LOCK)
        with explained("write to", self._files.root):
            path.parent.mkdir(parents=True, exist_ok=True)
            file = path.open("ab")
            for _ in range(5):  # `current_driver` takes the lock for an instant
                try:
                    fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    return file
                except BlockingIOError:
                    time.sleep(0.02)
                except OSError as error:
                    file.close()
                    if error.errno in _NO_FLOCK:
                        return None
                    raise
            file.close()
        raise _busy(self._files, _lease(self._files))

    def _unflock(self) -> None:
        if self._file:
            # Closing is not enough while a forked child shares the file.
            fcntl.flock(self._file, fcntl.LOCK_UN)
            self._file.close()

    def _renew(self) -> None:
        lease = {
            "token": self._token,
            "host": socket.gethostname(),
            "pid": os.getpid(),
            "flock": self._file is not None,
            "time": time.time(),
        }
        self._files.write(schema.LEASE, json.dumps(lease).encode())

    def _is_ours(self) -> bool:
        lease = _lease(self._files)
        return lease is not None and lease["token"] == self._token

    def _beat(self) -> None:
        while not self._released.wait(BEAT_SECONDS):
            with suppress(StorageError):  # the driver's own next write reports a lasting failure
                if not self._is_ours():
                    return
                self._renew()

    def check(self) -> None:
        """Stop a driver that was paused or cut off for so long that another took over."""
        if self._released.is_set() or not self._is_ours():
            raise StorageError(f"This process no longer holds {self._files.root}, and stops here.")

    def release(self) -> None:
        if self._released.is_set():
            return
        self._released.set()
        self._heart.join()
        with suppress(StorageError):  # a lease left behind only expires
            if self._is_ours():
                self._files.delete([schema.LEASE])
        self._unflock()
