import numpy as np
import pytest
from stored_runs import new_store, write_segments


@pytest.fixture
def store(tmp_path):
    """Makes a mixed run of (chain, draw, bin, axis) positions, or of one shape in every draw."""

    def make(xyz, name="run.zarr", *, lp=None, attributes=None, **shape):
        xyz = np.broadcast_to(xyz, (4, 25, *xyz.shape)) if xyz.ndim == 2 else xyz
        sizes = shape.setdefault("sizes", (xyz.shape[2],))
        lp = np.zeros((*xyz.shape[:2], len(sizes))) if lp is None else lp
        with new_store(tmp_path / name, chains=len(xyz), **shape) as writer:
            write_segments(writer.store, xyz, {"lp": lp})
            writer.commit(xyz.shape[1])
            writer.update(**{"diagnostics": {"mixed": True}, "checksum": name} | (attributes or {}))
        return str(tmp_path / name)

    return make
