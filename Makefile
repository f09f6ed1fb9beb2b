# `make` builds build/bin/carrel and build/bin/carrelfs, and installs nothing.

BUILD ?= build
CFLAGS ?= -O2 -g
PKG_CONFIG ?= pkg-config

LINKED_LIBRARIES = fuse3 sqlite3 libcrypto libzstd expat libcjson yaml-0.1 libcmark
# Loaded on first use (store/util/dynlib.h), so only their headers are needed here.
LOADED_LIBRARIES = libcurl libarchive libgit2 libmicrohttpd zlib

soname = $(shell objdump -p "$$($(CC) -print-file-name=lib$(1).so)" | sed -n 's/^ *SONAME *//p')

WARNINGS = -Wall -Wextra -Wconversion -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Werror
PROJECT_CPPFLAGS := -I. -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 \
	$(patsubst -I%,-isystem %,$(shell $(PKG_CONFIG) --cflags $(LINKED_LIBRARIES) $(LOADED_LIBRARIES))) \
	-DSONAME_CURL='"$(call soname,curl)"' -DSONAME_ARCHIVE='"$(call soname,archive)"' \
	-DSONAME_GIT2='"$(call soname,git2)"' -DSONAME_MICROHTTPD='"$(call soname,microhttpd)"' \
	-DSONAME_Z='"$(call soname,z)"'
PROJECT_CFLAGS = -std=gnu17 -pthread $(WARNINGS)
PROJECT_LIBS := -Wl,--as-needed $(shell $(PKG_CONFIG) --libs $(LINKED_LIBRARIES)) -pthread

MAINS = $(wildcard tools/*.c)
SOURCES := $(filter-out $(MAINS),$(shell find store fs sandbox tools -name '*.c' | sort))
LIBRARY = $(BUILD)/libcarrel.a
PROGRAMS = $(MAINS:tools/%.c=$(BUILD)/bin/%)
UNIT_TESTS = $(patsubst %.c,$(BUILD)/%,$(wildcard tests/unit/*_test.c))
UNIT_SUPPORT = $(patsubst %.c,$(BUILD)/%.o,$(wildcard tests/unit/support/*.c))
PROGRAM_SUPPORT = $(patsubst %.c,$(BUILD)/%.o,$(wildcard tests/programs/support/*.c))
TEST_PROGRAMS = $(patsubst %.c,$(BUILD)/%,$(wildcard tests/programs/*.c))

LINK = $(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(PROJECT_LIBS) $(LDLIBS)

.PHONY: all test-programs clean
.SECONDARY:
all: $(PROGRAMS)
test-programs: $(UNIT_TESTS) $(TEST_PROGRAMS)

$(BUILD)/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(PROJECT_CPPFLAGS) $(CPPFLAGS) $(PROJECT_CFLAGS) $(CFLAGS) -MMD -MP -c -o $@ $<

$(LIBRARY): $(SOURCES:%.c=$(BUILD)/%.o)
	rm -f $@ && $(AR) qcs $@ $^

$(BUILD)/bin/carrel: $(patsubst %.c,$(BUILD)/%.o,$(wildcard tools/commands/*.c tools/forward/*.c))
$(BUILD)/bin/%: $(BUILD)/tools/%.o $(LIBRARY)
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $(filter %.o,$^) $(LIBRARY) $(PROJECT_LIBS) $(LDLIBS)

$(BUILD)/tests/unit/%_test: $(BUILD)/tests/unit/%_test.o $(UNIT_SUPPORT) $(LIBRARY)
	$(LINK) -lcmocka

$(BUILD)/tests/programs/%: $(BUILD)/tests/programs/%.o $(BUILD)/tests/programs/support.a $(LIBRARY)
	$(LINK) -lcmocka

$(BUILD)/tests/programs/support.a: $(PROGRAM_SUPPORT)
	@mkdir -p $(@D)
	rm -f $@ && $(AR) qcs $@ $^

clean:
	rm -rf $(BUILD)

-include $(shell find $(BUILD) -name '*.d' 2>/dev/null)
