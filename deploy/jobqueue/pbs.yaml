# gwchrom sample INPUT -o RUN.zarr --cluster deploy/jobqueue/pbs.yaml [--submit]
# docs/clusters.md lists the keys.
system: pbs
jobs: 8 # at most this many at once
cores: 8 # per job
processes: 2 # per job, which share its cores and memory
memory: 16GB # per job
walltime: "02:00:00" # expired jobs are replaced
# queue: workq
# account: my-lab
# interface: ib0 # the network between the driver and the compute nodes
# job_script_prologue:
#   - module load python
driver: # the job that --submit makes; it must outlast the run
  cores: 2
  memory: 8GB
  walltime: "24:00:00"
