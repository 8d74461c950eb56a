"""Key files: a run's own, and those of other drivers in the same folder."""

import os
import stat
import subprocess
import time
from types import SimpleNamespace

from cluster_tasks import until

from gwchrom.cluster import keys

SECURITY = SimpleNamespace(tls_worker_key="key ", tls_worker_cert="certificate")


def test_only_the_keys_of_dead_drivers_are_removed(tmp_path):
    def leave(host, pid, age):
        path = tmp_path / f".gwchrom-{host}-{pid}-{'0' * 32}.pem"
        path.touch()
        os.utime(path, (time.time() - age,) * 2)
        return path

    dead = subprocess.Popen(["true"])
    dead.wait()
    leave(keys._host(), dead.pid, 0)
    leave("other-host", 1, 2 * keys.STALE_SECONDS)
    kept = {leave(keys._host(), os.getpid(), 0), leave("other-host", dead.pid, 0)}
    kept.add(leave("other-host", "mine", 2 * keys.STALE_SECONDS))
    with keys.key_file(SimpleNamespace(key_folder=tmp_path), SECURITY) as own:
        assert set(tmp_path.iterdir()) == kept | {own}
    assert set(tmp_path.iterdir()) == kept


def test_a_live_driver_renews_its_key_and_puts_it_back(tmp_path, monkeypatch):
    monkeypatch.setattr(keys, "RENEW_SECONDS", 0.01)
    with keys.key_file(SimpleNamespace(key_folder=tmp_path), SECURITY) as own:
        os.utime(own, (0, 0))
        until(lambda: own.stat().st_mtime)
        own.unlink()
        until(lambda: own.exists() and own.read_text() == "key certificate")
        assert stat.S_IMODE(own.stat().st_mode) == 0o600
