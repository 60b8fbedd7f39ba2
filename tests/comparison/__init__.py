"""Speed as ratios, each taken within one run."""
