"""The files of one store, on a file system or on S3. Every write is all or nothing."""

import errno
import os
import re
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from gwchrom.errors import InputError


class StorageError(OSError):
    """Storage failed. The message is one line, and what was committed before is intact."""


def locate(path: str | os.PathLike[str]) -> str:
    """The absolute form of a path or S3 URL, which means the same in every process."""
    text = os.fspath(path)
    scheme, is_url, rest = text.partition("://")
    if not is_url:
        return str(Path(text).expanduser().resolve())
    # Neither message repeats the URL, since it may hold a secret.
    if scheme != "s3":
        raise InputError(f"A store cannot be at a {scheme}:// URL. Give a path or an s3:// URL.")
    bucket, _, prefix = rest.strip("/").partition("/")
    if "@" in rest or "?" in rest or ":" in bucket or not prefix:
        raise InputError(
            "An S3 store is written s3://BUCKET/NAME, with credentials and the endpoint "
            "in the AWS environment variables or files."
        )
    return f"s3://{bucket}/{prefix}"


def final_name(key: str) -> str:
    """The name that a half-written file was going to have; for any other file, its own."""
    return re.sub(r"\.[0-9a-f]{32}\.partial$", "", key)


@contextmanager
def explained(action: str, root: str, other: type[Exception] = OSError) -> Iterator[None]:
    try:
        yield
    except (OSError, other) as error:
        if getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT):
            raise StorageError(
                f"The disk or quota that holds {root} is full. Free some space, then resume."
            ) from error
        raise StorageError(f"Cannot {action} {root}: {error}") from error


class LocalFiles:
    gap = 32_768  # bytes that are cheaper to read than to skip

    def __init__(self, root: str) -> None:
        self.root = root

    def read(self, key: str) -> bytes | None:
        with explained("read", self.root), suppress(FileNotFoundError, NotADirectoryError):
            return Path(self.root, key).read_bytes()
        return None

    def read_ranges(self, key: str, ranges: Sequence[tuple[int, int]]) -> list[bytes]:
        with explained("read", self.root), Path(self.root, key).open("rb", buffering=0) as file:
            return [os.pread(file.fileno(), stop - start, start) for start, stop in ranges]

    def exists(self, key: str) -> bool:
        # Opening, unlike stat, makes an NFS client ask the server about a file from another host.
        with explained("read", self.root), suppress(FileNotFoundError):
            Path(self.root, key).open("rb", buffering=0).close()
            return True
        return False

    def write(self, key: str, data: bytes | memoryview) -> None:
        path = Path(self.root, key)
        partial = path.with_name(f"{path.name}.{uuid.uuid4().hex}.partial")
        with explained("write to", self.root):
            path.parent.mkdir(parents=True, exist_ok=True)
            try:
                with partial.open("wb") as file:
                    file.write(data)
                    file.flush()
                    # Network file systems report a full disk only here.
                    os.fsync(file.fileno())
                partial.replace(path)
            finally:
                partial.unlink(missing_ok=True)

    def delete(self, keys: Sequence[str]) -> None:
        """Delete files, and the folders that this leaves empty."""
        paths = [Path(self.root, key) for key in keys]
        with explained("write to", self.root):
            for path in paths:
                path.unlink(missing_ok=True)
        # A worker may be about to write to a private folder, so those stay.
        folders = {f for key in keys for f in Path(key).parents[:-1] if "private" not in f.parts}
        for folder in sorted(folders, reverse=True):
            with suppress(OSError):
                Path(self.root, folder).rmdir()

    def walk(self, folder: str = "") -> Iterator[tuple[str, int | None]]:
        """Every file below a folder, with its size. Links are not followed, and have no size."""
        with explained("read", self.root), suppress(FileNotFoundError, NotADirectoryError):
            entries = list(os.scandir(Path(self.root, folder)))
            for entry in entries:
                key = f"{folder}/{entry.name}".lstrip("/")
                if entry.is_dir(follow_symlinks=False):
                    yield from self.walk(key)
                else:
                    with suppress(FileNotFoundError):  # a live run renames files as we look
                        plain = entry.is_file(follow_symlinks=False)
                        yield key, entry.stat().st_size if plain else None

    def check_writable(self) -> None:
        path = Path(self.root)
        nearest = next(p for p in (path, *path.parents) if os.path.lexists(p))
        if not nearest.is_dir():
            raise InputError(f"{nearest} is a file, not a gwchrom store. Choose another output.")
        if not os.access(nearest, os.W_OK | os.X_OK):
            raise InputError(f"{nearest} is not writable. Choose another output.")


class S3Files:
    gap = 2_000_000

    def __init__(self, root: str) -> None:
        try:
            import s3fs
            from botocore.exceptions import BotoCoreError
        except ImportError:
            raise InputError("S3 stores need s3fs: pip install 'gwchrom[s3]'.") from None
        self.root = root
        self._path = root.removeprefix("s3://")
        self._s3 = s3fs.S3FileSystem(use_listings_cache=False)
        self._failure = BotoCoreError

    def read(self, key: str) -> bytes | None:
        with explained("read", self.root, self._failure), suppress(FileNotFoundError):
            return self._s3.cat_file(f"{self._path}/{key}")
        return None

    def read_ranges(self, key: str, ranges: Sequence[tuple[int, int]]) -> list[bytes]:
        with explained("read", self.root, self._failure):
            return [self._s3.cat_file(f"{self._path}/{key}", start=a, end=b) for a, b in ranges]

    def exists(self, key: str) -> bool:
        with explained("read", self.root, self._failure):
            return self._s3.exists(f"{self._path}/{key}")

    def write(self, key: str, data: bytes | memoryview) -> None:
        with explained("write to", self.root, self._failure):
            self._s3.pipe_file(f"{self._path}/{key}", bytes(data))

    def delete(self, keys: Sequence[str]) -> None:
        with explained("write to", self.root, self._failure):
            for key in keys:
                self._s3.rm_file(f"{self._path}/{key}")

    def walk(self, folder: str = "") -> Iterator[tuple[str, int | None]]:
        with explained("read", self.root, self._failure):
            found = self._s3.find(f"{self._path}/{folder}".rstrip("/"), detail=True)
        for path, details in found.items():
            yield path.removeprefix(f"{self._path}/"), details["size"]

    def check_writable(self) -> None:
        bucket = self._path.partition("/")[0]
        with explained("read", self.root, self._failure):
            if not self._s3.exists(bucket):
                raise InputError(f"The bucket {bucket} does not exist, or is closed to you.")


Files = LocalFiles | S3Files


def files_at(root: str) -> Files:
    return S3Files(root) if root.startswith("s3://") else LocalFiles(root)
