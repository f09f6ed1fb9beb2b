/*
 * OpenSSL 3 deprecates the SHA256_* calls in favour of EVP, which reads a configuration file and
 * starts a provider on first use (milliseconds, for every command) and then looks the algorithm up
 * for each digest. The old calls reach the same assembly without either.
 */
#define OPENSSL_SUPPRESS_DEPRECATED

#include "store/util/hash.h"

#include <openssl/crypto.h>
#include <openssl/sha.h>
#include <stdio.h>
#include <string.h>
#include <sys/random.h>

/* RFC 2104 */
#define HMAC_INNER_PAD 0x36
#define HMAC_OUTER_PAD 0x5c

struct hasher {
	bool is_sha1;
	union {
		SHA256_CTX context;
		SHA_CTX sha1;
	};
};

struct hasher *hasher_new(void)
{
	struct hasher *hasher = xcalloc(1, sizeof(*hasher));

	SHA256_Init(&hasher->context);
	return hasher;
}

void hasher_add(struct hasher *hasher, const void *data, size_t size)
{
	if (hasher->is_sha1)
		SHA1_Update(&hasher->sha1, data, size);
	else
		SHA256_Update(&hasher->context, data, size);
}

struct hash hasher_finish(struct hasher *hasher)
{
	struct hash hash;

	SHA256_Final(hash.bytes, &hasher->context);
	SHA256_Init(&hasher->context);
	return hash;
}

struct hasher *hasher_new_sha1(void)
{
	struct hasher *hasher = xcalloc(1, sizeof(*hasher));

	hasher->is_sha1 = true;
	SHA1_Init(&hasher->sha1);
	return hasher;
}

void hasher_finish_sha1(struct hasher *hasher, uint8_t out[SHA1_SIZE])
{
	SHA1_Final(out, &hasher->sha1);
	SHA1_Init(&hasher->sha1);
}

void hasher_free(struct hasher *hasher)
{
	free(hasher);
}

struct hash hash_of(const void *data, size_t size)
{
	struct hasher hasher = { 0 };

	SHA256_Init(&hasher.context);
	hasher_add(&hasher, data, size);
	return hasher_finish(&hasher);
}

static struct hash hash_padded(const uint8_t key[SHA256_CBLOCK], uint8_t pad, const void *data,
			       size_t size)
{
	uint8_t block[SHA256_CBLOCK];
	struct hasher hasher = { 0 };

	for (size_t i = 0; i < sizeof(block); i++)
		block[i] = key[i] ^ pad;
	SHA256_Init(&hasher.context);
	hasher_add(&hasher, block, sizeof(block));
	hasher_add(&hasher, data, size);
	explicit_bzero(block, sizeof(block));
	return hasher_finish(&hasher);
}

struct hash hash_hmac(const void *key, size_t key_size, const void *data, size_t size)
{
	uint8_t block[SHA256_CBLOCK] = { 0 };

	if (key_size > sizeof(block))
		memcpy(block, hash_of(key, key_size).bytes, HASH_SIZE);
	else if (key_size)
		memcpy(block, key, key_size);

	const struct hash inner = hash_padded(block, HMAC_INNER_PAD, data, size);
	const struct hash outer = hash_padded(block, HMAC_OUTER_PAD, inner.bytes, HASH_SIZE);

	explicit_bzero(block, sizeof(block));
	return outer;
}

bool hash_equal(const struct hash *a, const struct hash *b)
{
	return memcmp(a->bytes, b->bytes, HASH_SIZE) == 0;
}

bool hash_equal_secret(const struct hash *a, const struct hash *b)
{
	return CRYPTO_memcmp(a->bytes, b->bytes, HASH_SIZE) == 0;
}

bool hash_is_zero(const struct hash *hash)
{
	static const struct hash zero;

	return hash_equal(hash, &zero);
}

struct hash_hex hash_hex(const struct hash *hash)
{
	struct hash_hex hex;

	hex_encode(hash->bytes, HASH_SIZE, hex.text);
	return hex;
}

static bool is_digits(const char *text, size_t count)
{
	return text && strspn(text, "0123456789abcdef") == count && !text[count];
}

bool hash_parse(const char *text, struct hash *out)
{
	return is_digits(text, HASH_HEX_LENGTH) && hex_decode(text, out->bytes, HASH_SIZE);
}

void hex_encode(const void *data, size_t size, char *out)
{
	static const char digits[] = "0123456789abcdef";
	const uint8_t *bytes = data;

	for (size_t i = 0; i < size; i++) {
		*out++ = digits[bytes[i] >> 4];
		*out++ = digits[bytes[i] & 0xf];
	}
	*out = '\0';
}

static int hex_value(char digit)
{
	if (digit >= '0' && digit <= '9')
		return digit - '0';
	if (digit >= 'a' && digit <= 'f')
		return digit - 'a' + 10;
	return digit >= 'A' && digit <= 'F' ? digit - 'A' + 10 : -1;
}

bool hex_decode(const char *text, void *out, size_t size)
{
	uint8_t *bytes = out;

	for (size_t i = 0; i < 2 * size; i++)
		if (hex_value(text[i]) < 0)
			return false;
	for (size_t i = 0; i < size; i++)
		bytes[i] = (uint8_t)(16 * hex_value(text[2 * i]) + hex_value(text[2 * i + 1]));
	return true;
}

void random_fill(void *out, size_t size)
{
	for (size_t done = 0; done < size;) {
		const ssize_t got = getrandom((char *)out + done, size - done, 0);

		if (got > 0) {
			done += (size_t)got;
		} else if (errno != EINTR) {
			/* Ids that could repeat would let one writer overwrite another's packs. */
			perror("carrel: getrandom");
			abort();
		}
	}
}

struct random_id random_id(void)
{
	struct random_id id;
	uint8_t bytes[sizeof(id.text) / 2];

	random_fill(bytes, sizeof(bytes));
	hex_encode(bytes, sizeof(bytes), id.text);
	return id;
}

bool random_id_parse(const char *text, struct random_id *out)
{
	if (!is_digits(text, sizeof(out->text) - 1))
		return false;
	memcpy(out->text, text, sizeof(out->text));
	return true;
}
