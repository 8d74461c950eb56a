# Every setting at its default. Copy this file and keep the lines that you change:
#   gwchrom sample map.cool -o run.zarr --config my.yaml
# Options override the file. Paths are relative to the file's own folder.

# What to read
resolution:         # such as 100kb; by default, the map's own
region: []          # such as [chr1, "chr14:18M-107M"]; by default, the whole genome
view:               # a BED file of regions
keep: []            # organelles and scaffolds to model, or all
circular: []        # chromosomes that are rings, or all
clr_weight_name:    # a column of weights; by default, biases come from the raw counts
ignore_diags: 1     # diagonals to drop, counting the main one

# The model
preset: default
domains:            # a BED file; by default, domains are called from the map
weight: auto        # the power of the likelihood, above 0 and at most 1
alpha: 3.0          # counts fall as distance^-alpha
density: 0.012      # bp per nm^3, which sets the size of the nucleus
nuclear_radius:     # nm; overrides the density

# Sampling
chains: 4
draws:              # per chain; by default, as many as it takes to mix
max_sweeps: 12000   # the budget per chain, after warm-up
tune: 100           # sweeps of final warm-up
decompose: true
seed: 0
