"""Runs the program that the first argument names and, when it waits for GDB, gives GDB the other arguments."""

import subprocess
import sys
from pathlib import Path

program = subprocess.Popen([sys.executable, Path(__file__).with_name(sys.argv[1])], stderr=subprocess.PIPE, text=True)
for line in program.stderr:
    print(line, end="", file=sys.stderr)
    if connect := line.partition("ttsim: waiting for GDB: ")[2].strip():
        commands = [word for command in [connect, *sys.argv[2:]] for word in ("-ex", command)]
        with Path("transcript").open("w") as transcript:
            gdb = subprocess.Popen(
                ["gdb-multiarch", "-nx", "-readnow", "-batch", *commands], stdout=transcript, stderr=transcript
            )
gdb.wait()
sys.exit(program.wait())
