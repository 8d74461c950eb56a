# One chromosome of a mammalian map, finely, with a budget to match.
resolution: 50kb
region: chr20       # "20" finds it too
max_sweeps: 50000
