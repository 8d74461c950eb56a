# gwchrom sample INPUT -o RUN.zarr --cluster deploy/jobqueue/sge.yaml [--submit]
# docs/clusters.md lists the keys.
system: sge
jobs: 8 # at most this many at once
cores: 8 # per job
processes: 2 # per job, which share its cores and memory
memory: 16GB # per job
walltime: "02:00:00" # expired jobs are replaced
# SGE reserves only what these two ask for. Their names vary by site (see qconf -spl).
job_extra_directives: ["-pe smp 8"]
resource_spec: m_mem_free=2G # per core
# queue: all.q
# interface: ib0 # the network between the driver and the compute nodes
# job_script_prologue:
#   - module load python
driver: # the job that --submit makes; it must outlast the run
  cores: 2
  memory: 8GB
  walltime: "24:00:00"
  job_extra_directives: ["-pe smp 2"]
  resource_spec: m_mem_free=4G
