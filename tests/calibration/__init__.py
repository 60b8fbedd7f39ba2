"""Rebuilds workloads that were timed on real cards, and compares the simulator with them."""
