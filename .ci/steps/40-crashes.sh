python benchmarks/crashes.py --kills 12
