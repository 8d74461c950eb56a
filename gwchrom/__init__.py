"""Mixed ensembles of 3D genome structure from genome-wide Hi-C."""
