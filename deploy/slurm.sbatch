#!/usr/bin/env bash
# A whole run on one node. With gwchrom on your PATH:
#   sbatch deploy/slurm.sbatch INPUT RUN.zarr [options of gwchrom sample]
# If the job ends early, the same command carries on from the last committed draws.
#SBATCH --job-name=gwchrom
#SBATCH --nodes=1
#SBATCH --ntasks=1
#SBATCH --cpus-per-task=8
#SBATCH --mem=16G
#SBATCH --time=04:00:00
#SBATCH --signal=B:TERM@60
#SBATCH --output=gwchrom-%j.log
#SBATCH --open-mode=append
set -euo pipefail

input=${1:?usage: sbatch slurm.sbatch INPUT RUN.zarr [options]}
store=${2:?usage: sbatch slurm.sbatch INPUT RUN.zarr [options]}
shift 2

# exec, so that the signal before the time limit reaches gwchrom.
if [ -e "$store" ]; then
    exec gwchrom resume "$store" -p "$SLURM_CPUS_PER_TASK"
fi
exec gwchrom sample "$input" -o "$store" -p "$SLURM_CPUS_PER_TASK" "$@"
