# Builds the programs in FOLDER for each chip, into blackhole/ and wormhole/ there.
# `make OUT=folder` builds them elsewhere for one chip, which is Blackhole unless ARCH=wormhole.

# A project has its own programs beside this file.
FOLDER := $(if $(wildcard *.c),.,examples)
ARCHS := blackhole wormhole

ifndef OUT

all test-programs clean:
	$(foreach arch,$(ARCHS),$(MAKE) ARCH=$(arch) OUT=$(FOLDER)/$(arch) $@ &&) true

else

ARCH := blackhole
FLAGS_blackhole := -march=rv32im_zba_zbb
FLAGS_wormhole := -march=rv32im -DTT_WORMHOLE
CROSS ?= riscv64-unknown-elf-
OBJ := $(OUT)/obj

CC := $(CROSS)gcc
AR := $(CROSS)ar
# No compressed instructions: their encodings belong to .ttinsn.
TARGET := $(or $(FLAGS_$(ARCH)),$(error ARCH is $(ARCH), not one of: $(ARCHS))) -mabi=ilp32
# Debug information names sources from the repository's root, so the output is the same wherever it is built.
ROOT := $(if $(wildcard *.c),.,firmware)
PATHS := '-ffile-prefix-map=$(subst ','\'',$(CURDIR))=$(ROOT)' '-ffile-prefix-map=$(shell $(CC) -print-file-name=include)=gcc'
# L1 starts at address 0, and GCC would otherwise take small constant addresses for null pointers.
CFLAGS := $(TARGET) $(PATHS) -std=gnu11 -O2 -g -Wall -Wextra -Werror -ffreestanding --param=min-pagesize=0 \
          -ffunction-sections -fdata-sections -Iruntime
LDFLAGS := $(TARGET) -nostdlib -Wl,--gc-sections,--nmagic,--no-warn-rwx-segments,--fatal-warnings
# Floating point and 64-bit division. Toolchains have a build for rv32im, but seldom one with more extensions.
LIBGCC := '$(shell $(CC) -march=rv32im -mabi=ilp32 -print-libgcc-file-name)'
# The compiler's record of the working directory must be the one that PATHS maps, even behind a symbolic link.
export PWD := $(CURDIR)

LIBRARY := $(wildcard runtime/*.c examples/check/*.c)
HEADERS := $(wildcard *.h runtime/*.h examples/*.h examples/check/*.h)
ELFS := $(patsubst $(FOLDER)/%.c,$(OUT)/%.elf,$(wildcard $(FOLDER)/*.c))
TESTS := $(patsubst tests/%.c,$(OUT)/%.elf,$(wildcard tests/*.c))
vpath %.c $(FOLDER) tests

all: $(ELFS)
test-programs: $(TESTS)

# Programs that share a tile each keep to the slots of their cores.
slots = -Wl,--defsym=__first_slot=$(1),--defsym=__slots=$(2)
$(OUT)/add_one_writer.elf: SLOTS := $(call slots,0,1)
$(OUT)/add_one_compute.elf: SLOTS := $(call slots,1,3)
$(OUT)/add_one_reader.elf: SLOTS := $(call slots,4,1)

$(OUT)/%.elf: $(OBJ)/%.o $(OBJ)/libtt.a runtime/kernel.ld
	$(CC) $(LDFLAGS) $(SLOTS) -Wl,-T,runtime/kernel.ld $< $(OBJ)/libtt.a $(LIBGCC) -o $@

$(OBJ)/libtt.a: $(sort $(LIBRARY:%.c=$(OBJ)/%.o))
	rm -f $@
	$(AR) rcsD $@ $^

$(OBJ)/%.o: %.c $(HEADERS) Makefile
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) -c $< -o $@

clean:
	rm -rf $(OBJ) $(filter-out %/hello.elf %/grid_matmul.elf,$(ELFS) $(TESTS))

.PRECIOUS: $(OBJ)/%.o

endif

.PHONY: all test-programs clean
