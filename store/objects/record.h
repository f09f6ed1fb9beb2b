/*
 * A record is an object as packs and the cache hold it: its hash, a codec, two sizes and the
 * payload. Records describe themselves, so a run of them can be parsed without an index.
 */
#pragma once

#include "store/objects/meta.h"

#define OBJECT_SIZE_MAX CHUNK_SIZE
#define RECORD_HEADER_SIZE (HASH_SIZE + 1 + 4 + 4)
/* A payload is never larger than its object. */
#define RECORD_SIZE_MAX (RECORD_HEADER_SIZE + OBJECT_SIZE_MAX)

struct record {
	struct hash hash;
	const uint8_t *bytes; /* the header, in the parsed input */
	uint32_t length;      /* of header and payload */
	uint32_t size;	      /* of the object */
	bool compressed;
};

/* False unless `data` begins with a whole record. The payload is not looked at. */
bool record_parse(const void *data, size_t size, struct record *out);
/* Appends an object without compressing it. */
void record_add_plain(struct buf *out, const struct hash *hash, const void *data, size_t size);
/* Whether a sample says that compressing these bytes would be in vain. */
bool record_looks_random(const void *data, size_t size);

/* Keeps the compressor's working memory between calls. Thread-safe. */
struct record_codec;

struct record_codec *record_codec_new(void);
void record_codec_free(struct record_codec *codec);
DEFINE_AUTO(record_codec, record_codec_free)
/* Gives the working memory back. */
void record_codec_trim(struct record_codec *codec);

/* Appends `record`, compressed if it is not yet and that makes it smaller. */
void record_add_compressed(struct record_codec *codec, struct buf *out,
			   const struct record *record);
/*
 * The object's bytes, or NULL if they fail their hash. They lie in the record, or else in
 * `*allocation`, which the caller frees in any case.
 */
const uint8_t *record_open(struct record_codec *codec, const struct record *record,
			   void **allocation);
bool record_is_sound(struct record_codec *codec, const struct record *record);
