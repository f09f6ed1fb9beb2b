/* SHA-256, HMAC, hexadecimal and random ids. Everything here is thread-safe. */
#pragma once

#include "store/util/mem.h"

#define HASH_SIZE 32
#define HASH_HEX_LENGTH 64

/* All zeros stands for "none". */
struct hash {
	uint8_t bytes[HASH_SIZE];
};

/* Returned by value, so that `hash_hex(&id).text` can be an argument. */
struct hash_hex {
	char text[HASH_HEX_LENGTH + 1];
};

struct hash hash_of(const void *data, size_t size);
struct hash hash_hmac(const void *key, size_t key_size, const void *data, size_t size);
bool hash_equal(const struct hash *a, const struct hash *b);
/* In constant time, for signatures. */
bool hash_equal_secret(const struct hash *a, const struct hash *b);
bool hash_is_zero(const struct hash *hash);
struct hash_hex hash_hex(const struct hash *hash);
/* Exactly 64 lower-case digits. */
bool hash_parse(const char *text, struct hash *out);

struct hasher;
struct hasher *hasher_new(void);
void hasher_add(struct hasher *hasher, const void *data, size_t size);
struct hash hasher_finish(struct hasher *hasher);
void hasher_free(struct hasher *hasher);
DEFINE_AUTO(hasher, hasher_free)

/* SHA-1 serves only to name blobs as git does. Such a hasher ends with hasher_finish_sha1. */
#define SHA1_SIZE 20
struct hasher *hasher_new_sha1(void);
void hasher_finish_sha1(struct hasher *hasher, uint8_t out[SHA1_SIZE]);

/* Writes 2 * size digits and a NUL. */
void hex_encode(const void *data, size_t size, char *out);
/* Reads 2 * size digits of either case, and does not look at what follows them. */
bool hex_decode(const char *text, void *out, size_t size);

/* 128 random bits as 32 digits: safe in a path, a key and a URL. */
struct random_id {
	char text[33];
};

void random_fill(void *out, size_t size);
struct random_id random_id(void);
/* Exactly 32 lower-case digits. `text` may be NULL. */
bool random_id_parse(const char *text, struct random_id *out);
