/* The Range header of a request, as RFC 9110 has it. */
#pragma once

#include <stdint.h>

enum range_kind {
	RANGE_WHOLE, /* also for a header that is malformed or has several ranges */
	RANGE_PART,
	RANGE_UNSATISFIABLE,
};

struct range {
	enum range_kind kind;
	uint64_t offset;
	uint64_t length;
};

/* What `header`, which may be NULL, selects of `size` bytes. */
struct range range_select(const char *header, uint64_t size);
