"""A run on disk or S3, as Zarr 3. docs/store.md gives the format.

The driver holds a `StoreWriter`, and with it the lock::

    check_output(path, force=force)             # cheap: before reading the input
    with create_store(path, contacts=c, tree=t, chains=4, seed=1, settings={}) as writer:
        store = writer.store                    # or: with lock_store(path) as writer
        executor.submit(check_visible, store)   # InputError if the worker sees another store
        writer.commit(30, state="sampling")     # once every chain has written segments 0 and 1
        writer.update(weights=...)              # run attributes
        writer.write_table("weights", frame)    # a group that xarray shows
        writer.draws, writer.segments, writer.attributes

Tasks and readers hold a `Store` (`writer.store`, or `open_store(path)`), which pickles small::

    store.write_draws(chain, segment, xyz, start=0)   # (SEGMENT_DRAWS, bins, 3); see bin_ranges
    store.write_stats(chain, segment, {"lp": ...})    # each (SEGMENT_DRAWS, spans)
    store.write_checkpoint(name, {...})               # also read_, has_, delete_; checkpoints()
    store.read_positions(draws, bins), store.iter_positions(draws, bins), store.read_stats()
    store.read_table("bins"), store.draws(), store.attributes()

`open_ensemble` gives an xarray DataTree, `status` a summary, and `read_tree` and `tree_bed` the
hierarchy. `StoreBusy` is an InputError. `StorageError` is a one-line OSError, such as a full disk.
"""

from gwchrom.store.copies import CopyIndex
from gwchrom.store.create import create_store, versions
from gwchrom.store.ensemble import Status, open_ensemble, status
from gwchrom.store.files import StorageError
from gwchrom.store.handle import MissingCheckpoint, Store, check_visible, open_store
from gwchrom.store.hierarchy import read_tree, tree_bed
from gwchrom.store.lock import StoreBusy
from gwchrom.store.manifest import plain, spread_of
from gwchrom.store.output import check_output
from gwchrom.store.schema import FORMAT_VERSION, SEGMENT_DRAWS
from gwchrom.store.writer import StoreWriter, lock_store

__all__ = [
    "FORMAT_VERSION",
    "SEGMENT_DRAWS",
    "CopyIndex",
    "MissingCheckpoint",
    "Status",
    "StorageError",
    "Store",
    "StoreBusy",
    "StoreWriter",
    "check_output",
    "check_visible",
    "create_store",
    "lock_store",
    "open_ensemble",
    "open_store",
    "plain",
    "read_tree",
    "spread_of",
    "status",
    "tree_bed",
    "versions",
]
