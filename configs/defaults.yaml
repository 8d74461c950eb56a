# Every setting at its default. Copy this file and keep the lines that you change:
#   gwchrom sample map.cool -o run.zarr --config my.yaml
# Options override the file. Paths are relative to the file's own folder.

# What to read
resolution:         # such as 100kb; by default, the map's own
region: []          # such as [chr1, "chr14:18M-107M"]; by default, the whole genome
view:               # a BED file of regions
keep: []            # organelles and scaffolds to model, or all
circular: []        # chromosomes that are rings, or all
ploidy: 1           # or 2
copies: {}          # exceptions to the ploidy, such as {chrX: 1, chr21: 3}
clr_weight_name:    # a column of weights; by default, biases come from the raw counts
ignore_diags: 1     # diagonals to drop, counting the main one

# The model
preset: default     # or population, mcmc5c, mcmc5c-original or chromstruct
domains:            # a BED file; by default, domains are called from the map
weight: auto        # default preset: the power of the likelihood, above 0 and at most 1
alpha:              # counts fall as distance^-alpha; 3; population 3.5; mcmc5c presets 2 or auto
density: 0.012      # bp per nm^3, which sets the size of the nucleus
nuclear_radius:     # nm; overrides the density

# The papers' presets
packing: 130        # both mcmc5c presets: bp per nm of fibre
hops: 1000          # mcmc5c: the length of each chain's search for modes
step_radius:        # mcmc5c-original: nm; by default, tuned
tolerance: 1e-5     # chromstruct: the relative range of the score that ends cooling
reuse:              # chromstruct: solutions of each first-level block, per 25 of the whole

# Sampling
chains: 4
draws:              # per chain; by default, as many as it takes to mix
max_sweeps:         # the budget per chain, after warm-up; 12000, or 1000000 for mcmc5c-original
tune: 100           # sweeps of final warm-up; a large map makes a third as many
decompose: true     # default preset: sample chromosomes and domains as sub-chains
seed: 0
