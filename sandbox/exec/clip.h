/*
 * The beginning and the end of a stream of any length, as valid UTF-8, in constant memory. Lengths
 * count characters; a NUL and each byte that is not UTF-8 become U+FFFD.
 */
#pragma once

#include "store/util/buf.h"

/* Set the two limits and zero the rest. */
struct clip {
	uint64_t limit; /* a stream up to this length is kept whole */
	uint64_t keep;	/* of each end of a longer one; at most half the limit */

	uint64_t length;
	uint64_t omitted; /* after the first `keep` of `text` */
	struct buf text;
	struct buf pending; /* the last bytes, which may be the start of a character */
};

void clip_release(struct clip *clip);
void clip_add(struct clip *clip, const char *data, size_t size);
/* Ends the stream and gives its text, which the caller frees. `omitted` is then final. */
char *clip_finish(struct clip *clip);
