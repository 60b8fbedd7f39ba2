"""Timed loops in assembly, for `ttsim run`: `body` reads their descriptions, and `loop` wraps and runs them."""
