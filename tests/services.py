"""Real servers for tests: a Dask cluster, Slurm and an S3 mock, on loopback unless told."""

import json
import logging
import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import psutil
import pytest
import yaml
from cluster_tasks import until

ROOT = Path(__file__).parents[1]
S3_SECRET = "dummy-secret-that-must-not-be-stored"
needs_slurm = pytest.mark.skipif(
    not shutil.which("slurmctld", path=os.environ["PATH"] + ":/usr/sbin") or os.geteuid() != 0,
    reason="needs root, and Slurm's daemons from `.ci/slurm install`",
)


def import_path():
    """A PYTHONPATH with which other processes can import the tests' helpers."""
    return os.pathsep.join(filter(None, [str(ROOT / "tests"), os.environ.get("PYTHONPATH")]))


class Cluster:
    """A scheduler and workers, each in a process of its own."""

    def __init__(self, folder, host="127.0.0.1", **variables):
        self.folder, self.host = folder, host
        self.file, self.processes = folder / "scheduler.json", []
        self.file.unlink(missing_ok=True)
        self.scheduler = self.start("scheduler", "--port", "0", **variables)
        until(lambda: self.file.exists() and self.file.read_text().endswith("}"))
        self.address = json.loads(self.file.read_text())["address"]

    def start(self, role, *options, host=None, prefix=(), **variables):
        host = host or self.host
        command = [*prefix, sys.executable, "-m", f"distributed.cli.dask_{role}", *options]
        command += ["--host", host, "--no-dashboard", "--dashboard-address", f"{host}:0"]
        with (self.folder / f"{role}.log").open("a") as log:
            process = subprocess.Popen(
                [*command, "--scheduler-file", self.file],
                env=os.environ | {"PYTHONPATH": import_path()} | variables,
                cwd=self.folder,
                stderr=log,
            )
        self.processes.append(process)
        return process

    def worker(self, *options, threads=1, **keywords):
        return self.start("worker", "--no-nanny", "--nthreads", str(threads), *options, **keywords)

    def close(self):
        for process in self.processes:
            process.kill()
            process.wait()


def output(*command):
    return subprocess.run(command, capture_output=True, text=True, timeout=60).stdout.split()


def jobs():
    return output("squeue", "--noheader", "--format=%i", "--states=pending,running")


@contextmanager
def slurm_server(folder):
    with (folder / "log").open("w") as log, pytest.MonkeyPatch.context() as patch:
        server = subprocess.Popen([ROOT / ".ci/slurm", "serve", folder], stdout=log, stderr=log)
        patch.setenv("SLURM_CONF", str(folder / "slurm.conf"))
        try:
            until((folder / "slurmd.pid").exists)
            until(lambda: output("sinfo", "--noheader", "--format=%t") == ["idle"])
            yield
        finally:
            server.terminate()
            server.wait(60)


def write_cluster_file(folder, *worker_options, **changes):
    """deploy/'s Slurm file, cut down to size."""
    spec = yaml.safe_load((ROOT / "deploy/jobqueue/slurm.yaml").read_text())
    spec |= {"jobs": 1, "cores": 1, "processes": 1, "memory": "1GB", "nanny": False}
    spec |= {"host": "127.0.0.1", "worker_extra_args": ["--host", "127.0.0.1", *worker_options]}
    (folder / "cluster.yaml").write_text(yaml.safe_dump(spec | changes))
    return folder / "cluster.yaml"


def await_no_jobs(folder, seconds=60):
    """Wait until the queue is empty, and no other process works in `folder`."""

    def stragglers():
        others = (p for p in psutil.process_iter(["cwd"]) if p.pid != os.getpid())
        return [process for process in others if process.info["cwd"] == str(folder)]

    until(lambda: not jobs() and not stragglers(), seconds)


@contextmanager
def s3_server(folder):
    """moto with the bucket `runs`, for this process and those that it starts. Yields a client."""
    import s3fs
    from moto.server import ThreadedMotoServer

    logging.getLogger("werkzeug").setLevel(logging.ERROR)  # or it logs every request
    server = ThreadedMotoServer(ip_address="127.0.0.1", port=0, verbose=False)
    server.start()
    with pytest.MonkeyPatch.context() as patch:
        for name, value in {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{server.get_host_and_port()[1]}",
            "AWS_ACCESS_KEY_ID": "dummy",
            "AWS_SECRET_ACCESS_KEY": S3_SECRET,
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_CONFIG_FILE": str(folder / "absent"),
            "AWS_SHARED_CREDENTIALS_FILE": str(folder / "absent"),
            "no_proxy": "127.0.0.1",
        }.items():
            patch.setenv(name, value)
        for name in ("AWS_PROFILE", "AWS_SESSION_TOKEN", "AWS_ENDPOINT_URL_S3"):
            patch.delenv(name, raising=False)
        s3fs.S3FileSystem.clear_instance_cache()
        try:
            client = s3fs.S3FileSystem(use_listings_cache=False)
            client.mkdir("runs")
            yield client
            client.rm("runs", recursive=True)  # moto's buckets outlive its server
        finally:
            s3fs.S3FileSystem.clear_instance_cache()
            server.stop()
