"""Workloads that need TT-NN. Only `host_process` imports them."""
