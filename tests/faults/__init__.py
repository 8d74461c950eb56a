"""Whole runs under faults. benchmarks/faults.py and partition.py use the same harness."""
