# gwchrom sample INPUT -o RUN.zarr --cluster deploy/jobqueue/htcondor.yaml [--submit]
# docs/clusters.md lists the keys.
system: htcondor
jobs: 8 # at most this many at once
cores: 8 # per job
processes: 2 # per job, which share its cores and memory
memory: 16GB # per job
disk: 2GB # per job
job_extra_directives:
  should_transfer_files: "NO" # workers read the package and the TLS key from a shared file system
# interface: ib0 # the network between the driver and the compute nodes
# job_script_prologue:
#   - module load python
driver: # the job that --submit makes; it must outlast the run
  cores: 2
  memory: 8GB
  job_extra_directives:
    universe: local # on the access point, since execute nodes cannot usually submit jobs
    getenv: "PATH"
