"""Cluster files, and everything in deploy/ that can be checked without its platform."""

import subprocess
import sys
from pathlib import Path

import kubernetes_validate
import pytest
import yaml

from gwchrom.cluster import connect
from gwchrom.cluster.batch import driver_job, worker_job
from gwchrom.cluster.spec import read_spec
from gwchrom.errors import InputError

DEPLOY = Path(__file__).parents[1] / "deploy"
VALID = "system: slurm\njobs: 2\ncores: 4\nmemory: 8GB\n"


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # a job makes its log folder


def lint(tool, *arguments, text=None):
    command = [Path(sys.executable).parent / tool, *arguments]
    done = subprocess.run(command, input=text, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def written(text):
    Path("cluster.yaml").write_text(text)
    return Path("cluster.yaml")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (VALID + "waltime: 1", "unknown slurm key 'waltime'. Did you mean 'walltime'"),
        (VALID + "driver: {memroy: 1GB}", "'memroy'. Did you mean 'memory'"),
        (VALID + "security: false", "unknown slurm key 'security'"),
        (VALID + "disk: 1GB", "unknown slurm key 'disk'"),
        (VALID.replace("slurm", "slrum"), "Did you mean 'slurm'"),
        (VALID.replace("slurm", "htcondor"), "'disk' is missing"),
        (VALID.replace("jobs: 2\n", ""), "'jobs' is missing"),
        (VALID.replace("4", "four"), "'cores' must be a positive whole number"),
        (VALID.replace("8GB", "8"), "'memory' must be a size"),
        (VALID.replace("8GB", "lots"), "'memory' must be a size"),
        (VALID + "min_jobs: 3", "'min_jobs' must not exceed 'jobs'"),
        (VALID + "processes: 8", "'processes' must not exceed 'cores'"),
        (VALID + "job_script_prologue: module load x", "must be a list"),
        (VALID + "nanny: maybe", "true or false"),
        (VALID + "nanny: false\nprocesses: 2", "'nanny' cannot be false"),
        (VALID + "driver: big", "must be a mapping"),
        ("", "'system' is missing"),
        ("system: [", "Cannot read"),
    ],
)
def test_a_bad_cluster_file_is_named_in_one_line(text, message):
    with pytest.raises(InputError, match=message) as caught:
        read_spec(written(text))
    assert "cluster.yaml" in str(caught.value) and "\n" not in str(caught.value)


@pytest.mark.parametrize(
    ("extra", "message"),
    [
        ("host: 127.0.0.1", "sbatch was not found"),
        ("host: 127.0.0.1\nshared_temp_directory: absent", "Cannot write the run's TLS key"),
        ("interface: absent0", "Cannot listen on absent0"),
    ],
)
def test_a_file_that_does_not_suit_this_host(monkeypatch, extra, message):
    monkeypatch.setenv("PATH", "")
    with pytest.raises(InputError, match=message), connect(cluster=written(VALID + extra)):
        pass
    assert not list(Path.cwd().glob("*.pem"))


def test_an_unquoted_wall_time_is_not_read_as_a_number():
    spec = read_spec(written(VALID + "walltime: 12:00:00\njob-name: mine"))
    assert (spec.worker["walltime"], spec.worker["job_name"]) == ("12:00:00", "mine")


@pytest.mark.parametrize(
    ("system", "worker_size", "driver_size"),
    [
        ("slurm", "--cpus-per-task=8", "--cpus-per-task=2"),
        ("pbs", "ncpus=8", "ncpus=2"),
        ("sge", "-pe smp 8", "-pe smp 2"),
        ("lsf", "-n 8", "-n 2"),
        ("htcondor", "Cores = 8", "Cores = 2"),
    ],
)
def test_job_scripts_render(system, worker_size, driver_size):
    spec = read_spec(DEPLOY / "jobqueue" / f"{system}.yaml")
    worker = worker_job(spec, "tls://127.0.0.1:1", "w", Path("/a b/key.pem"))
    driver = driver_job(spec, ["gwchrom", "sample", "a b.cool"])
    for part in (worker_size, "--nthreads 4", "--nworkers 2", "--tls-key", "--no-dashboard"):
        assert part in worker.job_script()
    for part in (driver_size, "exec gwchrom sample", "'a b.cool'", str(Path.cwd())):
        assert part in driver.job_script()
    assert "dask_worker" not in driver.job_script()
    for job in (worker, driver):
        shell = job._command_template if system == "htcondor" else job.job_script()
        lint("shellcheck", "--shell=bash", "-", text=shell)


def test_shell_scripts_and_the_dockerfile_lint():
    lint("shellcheck", DEPLOY / "slurm.sbatch", DEPLOY.parent / ".ci/slurm")
    lint("hadolint", DEPLOY / "Dockerfile")


def test_compose_exposes_nothing():
    compose = yaml.safe_load((DEPLOY / "compose.yaml").read_text())
    assert compose["networks"] == {"dask": {"internal": True}}
    assert compose["services"].keys() == {"scheduler", "worker", "driver"}
    for service in compose["services"].values():
        assert "ports" not in service and service["networks"] == ["dask"]
        assert service["read_only"] and service["cap_drop"] == ["ALL"]
        assert (DEPLOY / service["build"]["context"] / service["build"]["dockerfile"]).is_file()


def test_the_kubernetes_manifest_validates():
    documents = {d["kind"]: d for d in yaml.safe_load_all((DEPLOY / "kubernetes.yaml").read_text())}
    # The operator's own schema is not at hand, but what it wraps is standard.
    dask = documents.pop("DaskCluster")["spec"]
    wrapped = [
        {"apiVersion": "v1", "kind": kind, "metadata": {"name": "x"}, "spec": spec}
        for kind, spec in [
            ("Pod", dask["scheduler"]["spec"]),
            ("Pod", dask["worker"]["spec"]),
            ("Service", dask["scheduler"]["service"]),
        ]
    ]
    for document in [*documents.values(), *wrapped]:
        kubernetes_validate.validate(document, "1.31", strict=True)
    assert dask["scheduler"]["service"]["type"] == "ClusterIP"
    assert "NetworkPolicy" in documents
