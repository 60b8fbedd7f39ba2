# Builds the base firmware, which the simulator includes. `make OUT=folder` builds it elsewhere.

CROSS ?= riscv64-unknown-elf-
OUT ?= .

$(OUT)/wormhole.bin: wormhole.S Makefile
	$(CROSS)gcc -march=rv32im -mabi=ilp32 -nostdlib -Wa,--fatal-warnings -Wl,-Ttext=0,--no-relax,--fatal-warnings $< -o $@
	$(CROSS)objcopy --output-target binary $@
	chmod a-x $@
