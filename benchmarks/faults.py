"""Seeded faults on a real multi-process cluster. Each run must end as an undisturbed one does.

    python benchmarks/faults.py [--seed N] [--only 3 7]

Needs root, for a tmpfs and for the Slurm of `.ci/slurm install`.
"""

import argparse
import shutil
import sys
import tempfile
import time
import traceback
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from faults import trials
from faults.rig import Rig
from faults.trials import CHECK, SAMPLING, WARM_UP, Trial

FAULTS = [
    (trials.kill_writing_worker, "fixed", WARM_UP),
    (trials.kill_writing_worker, "open-ended", SAMPLING),
    (trials.kill_writing_worker, "split", SAMPLING),
    (trials.kill_other_worker, "split", WARM_UP),
    (trials.kill_scheduler, "fixed", WARM_UP),
    (trials.kill_scheduler, "open-ended", SAMPLING),
    (trials.kill_writing_driver, "fixed", WARM_UP),
    (trials.kill_writing_driver, "fixed", SAMPLING),
    (trials.kill_writing_driver, "open-ended", CHECK),
    (trials.kill_driver, "open-ended", WARM_UP),
    (trials.kill_driver, "split", SAMPLING),
    (trials.run_task_twice, "fixed", WARM_UP),
    (trials.run_task_twice, "open-ended", SAMPLING),
    (trials.fill_disk, "fixed", WARM_UP),
    (trials.fill_disk, "open-ended", SAMPLING),
    (trials.press_ctrl_c, "open-ended", SAMPLING),
    (trials.kill_driver_on_s3, "open-ended", SAMPLING),
    (trials.cancel_job, "fixed", WARM_UP),
    (trials.cancel_job, "open-ended", SAMPLING),
    (trials.kill_driver_of_jobs, "fixed", SAMPLING),
    (trials.terminate_driver_of_jobs, "fixed", WARM_UP),
]


def attempt(rig, number, seed):
    fault, profile, stage = FAULTS[number - 1]
    print(number, fault.__name__, profile, stage, sep="\t", end="\t", flush=True)
    began = time.monotonic()
    try:
        with Trial(rig, profile, stage, f"{seed}/{number}") as trial:
            fault(trial)
            trial.conclude()
    except Exception:
        print("FAILED", flush=True)
        traceback.print_exc()
        rig.reset()
        return False
    seconds = f"{time.monotonic() - began:.0f}"
    print(trial.held, trial.resumes, "identical", seconds, sep="\t", flush=True)
    return True


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", type=int, nargs="+", default=range(1, len(FAULTS) + 1))
    options = parser.parse_args()
    folder = Path(tempfile.mkdtemp(prefix="gwchrom-faults-"))
    print("number\tfault\trun\tstage\theld write\tresumes\tdraws\tseconds")
    with Rig(folder) as rig:
        passed = [attempt(rig, number, options.seed) for number in options.only]
    print(f"{sum(passed)} passed, {passed.count(False)} failed")
    if not all(passed):
        sys.exit(f"The logs and stores are in {folder}.")
    shutil.rmtree(folder)


if __name__ == "__main__":
    main()
