/* A value has one encoding: writing what was read gives the same bytes. */
#include <assert.h>
#include <string.h>

#include "store/util/codec.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct decoder in = { data, size, false };
	RELEASE(buf) struct buf out = { 0 };
	size_t length = 0;

	encode_varint(&out, decode_varint(&in));
	encode_time(&out, decode_time(&in));

	const void *bytes = decode_bytes(&in, SIZE_MAX, &length);

	encode_bytes(&out, bytes, length);
	encode_u32(&out, decode_u32(&in));
	encode_u64(&out, decode_u64(&in));
	assert(in.failed || (out.size == size - in.left && memcmp(out.data, data, out.size) == 0));
	return 0;
}
