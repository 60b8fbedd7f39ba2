//! The text at the end of each subcommand's `--help`.

pub const RUN: &str = "\
Examples:
  ttsim run kernel.elf                       # on BRISC of the first tile
  ttsim run --trisc1 math.elf --tiles 0-3,0  # on TRISC1 of four tiles
  ttsim run --check mine/kernel.toml         # a manifest, checked for races";

pub const EXEC: &str = "\
Examples:
  ttsim exec -- python model.py
  ttsim exec --board n150 --top 5 --profile out.html -- python model.py
  ttsim exec --instant -- python -m pytest test_model.py";

pub const REPLAY: &str = "\
Examples:
  ttsim exec --record job.ttrec -- python model.py
  ttsim replay job.ttrec --set dram.read_latency=1000 --top 5";

pub const DEBUG: &str = "\
Any other option, such as --arch or --gdb-tiles, is passed on to `ttsim run`, `ttsim replay` or `ttsim exec`.

Examples:
  ttsim debug --gdb-tiles 0,0 mine/kernel.toml
  ttsim debug --gdb-tiles 0,0 -- python model.py";

pub const SWEEP: &str = "\
Example:
  ttsim sweep job.ttrec --vary dram.read_latency=110,1000 --vary noc.hop_cycles=5,9 -o dram.csv";

pub const DIFF: &str = "\
Examples:
  ttsim diff a.json b.json
  ttsim diff a.json b.json --fail-above 2";

pub const INFO: &str = "\
Examples:
  ttsim info --board n150
  ttsim info --board n300 --descriptor > cluster.yaml";

pub const DISASM: &str = "\
Examples:
  ttsim disasm kernel.elf
  ttsim disasm --riscv 0x00150513
  ttsim disasm --tensix 0x02000000";

pub const TIMINGS: &str = "\
Examples:
  ttsim timings dram.
  ttsim timings --arch wormhole --json";

pub const NEW: &str = "\
Example:
  ttsim new mine && make -C mine && ttsim run mine/kernel.toml";

pub const COMPLETIONS: &str = "\
Example:
  source <(ttsim completions bash)";

pub const NOC: &str = "\
Example:
  ttsim noc --pattern uniform,transpose --load 0.02,0.05,0.1 --csv curves.csv";
