#include "store/util/codec.h"

#include <endian.h>
#include <string.h>

#define VARINT_SIZE_MAX 10
#define NANOSECONDS_MAX 999999999

void encode_u8(struct buf *out, uint8_t value)
{
	buf_add(out, &value, sizeof(value));
}

void encode_u32(struct buf *out, uint32_t value)
{
	value = htole32(value);
	buf_add(out, &value, sizeof(value));
}

void encode_u64(struct buf *out, uint64_t value)
{
	value = htole64(value);
	buf_add(out, &value, sizeof(value));
}

void encode_varint(struct buf *out, uint64_t value)
{
	uint8_t bytes[VARINT_SIZE_MAX];
	size_t size = 0;

	for (; value >= 0x80; value >>= 7)
		bytes[size++] = (uint8_t)(value | 0x80);
	bytes[size++] = (uint8_t)value;
	buf_add(out, bytes, size);
}

void encode_bytes(struct buf *out, const void *data, size_t size)
{
	encode_varint(out, size);
	buf_add(out, data, size);
}

void encode_time(struct buf *out, struct timespec time)
{
	const uint64_t doubled = (uint64_t)time.tv_sec << 1;

	encode_varint(out, time.tv_sec < 0 ? ~doubled : doubled);
	encode_varint(out, (uint64_t)time.tv_nsec);
}

const void *decode_raw(struct decoder *in, size_t size)
{
	if (in->failed || size > in->left) {
		in->failed = true;
		return NULL;
	}

	const uint8_t *start = in->next;

	if (size) {
		in->next += size;
		in->left -= size;
	}
	return start;
}

void decode_copy(struct decoder *in, void *out, size_t size)
{
	const void *data = decode_raw(in, size);

	if (size && data)
		memcpy(out, data, size);
	else if (size)
		memset(out, 0, size);
}

uint8_t decode_u8(struct decoder *in)
{
	const uint8_t *byte = decode_raw(in, 1);

	return byte ? *byte : 0;
}

uint32_t decode_u32(struct decoder *in)
{
	uint32_t value;

	decode_copy(in, &value, sizeof(value));
	return le32toh(value);
}

uint64_t decode_u64(struct decoder *in)
{
	uint64_t value;

	decode_copy(in, &value, sizeof(value));
	return le64toh(value);
}

uint64_t decode_varint(struct decoder *in)
{
	uint64_t value = 0;

	for (unsigned shift = 0; shift < 64; shift += 7) {
		const uint8_t byte = decode_u8(in);

		/*
		 * Padding is refused too, so that a value has one encoding and an object one hash.
		 */
		if (in->failed || (shift == 63 && byte > 1) || (shift > 0 && byte == 0))
			break;
		value |= (uint64_t)(byte & 0x7f) << shift;
		if (byte < 0x80)
			return value;
	}
	in->failed = true;
	return 0;
}

uint64_t decode_bounded(struct decoder *in, uint64_t max)
{
	const uint64_t value = decode_varint(in);

	if (value <= max)
		return value;
	in->failed = true;
	return 0;
}

const void *decode_bytes(struct decoder *in, size_t max, size_t *size)
{
	const size_t length = (size_t)decode_bounded(in, max);
	const void *data = decode_raw(in, length);

	*size = data ? length : 0;
	return data;
}

struct timespec decode_time(struct decoder *in)
{
	const uint64_t zigzag = decode_varint(in);
	const uint64_t nanoseconds = decode_bounded(in, NANOSECONDS_MAX);

	if (in->failed)
		return (struct timespec){ 0 };
	return (struct timespec){
		.tv_sec = (time_t)(zigzag & 1 ? ~(zigzag >> 1) : zigzag >> 1),
		.tv_nsec = (long)nanoseconds,
	};
}
