/*
 * Integers and byte strings in binary formats: fixed widths are little-endian, varints are LEB128.
 *
 * A decoder never reads past its input. After the first short or malformed field `failed` is set
 * and every call yields zeros or NULL, so a parser checks once, before it uses the values.
 */
#pragma once

#include <time.h>

#include "store/util/buf.h"

void encode_u8(struct buf *out, uint8_t value);
void encode_u32(struct buf *out, uint32_t value);
void encode_u64(struct buf *out, uint64_t value);
void encode_varint(struct buf *out, uint64_t value);
/* A varint length, then the bytes. */
void encode_bytes(struct buf *out, const void *data, size_t size);
/* Zigzag seconds and nanoseconds, as two varints. */
void encode_time(struct buf *out, struct timespec time);

struct decoder {
	const uint8_t *next;
	size_t left;
	bool failed;
};

uint8_t decode_u8(struct decoder *in);
uint32_t decode_u32(struct decoder *in);
uint64_t decode_u64(struct decoder *in);
uint64_t decode_varint(struct decoder *in);
/* Fails for a value above `max`. */
uint64_t decode_bounded(struct decoder *in, uint64_t max);
/* The results point into the input. */
const void *decode_raw(struct decoder *in, size_t size);
const void *decode_bytes(struct decoder *in, size_t max, size_t *size);
/* Copies `size` bytes, or zeros on failure. */
void decode_copy(struct decoder *in, void *out, size_t size);
struct timespec decode_time(struct decoder *in);
