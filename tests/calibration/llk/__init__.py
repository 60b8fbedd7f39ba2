"""Runs the benchmarks of tt-llk, which come with TT-NN."""
