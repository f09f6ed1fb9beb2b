/* Counts and latencies of the kernel's requests. Thread-safe; a zeroed struct is empty. */
#pragma once

#include <stdatomic.h>

#include "store/util/json.h"

#define TALLY_OPCODES 64
/* Powers of ten from 10 µs to 10 s, and the rest. */
#define TALLY_BUCKETS 8

struct tally {
	struct {
		_Atomic uint64_t errors;
		_Atomic uint64_t total_ns;
		_Atomic uint64_t buckets[TALLY_BUCKETS];
	} opcodes[TALLY_OPCODES];
};

void tally_add(struct tally *tally, uint32_t opcode, int64_t duration_ns, bool failed);
/* An object with a member for each operation that has been seen. */
cJSON *tally_encode(const struct tally *tally);
