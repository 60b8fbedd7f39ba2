"""The acceptance suites. Each folder holds a suite's programs, and the module `run_<suite>` runs and judges them."""
