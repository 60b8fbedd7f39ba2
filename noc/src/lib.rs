//! A flit-level 2D torus network.
