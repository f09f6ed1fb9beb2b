#include "store/util/hash.h"

#include <string.h>

#include "tests/unit/support/unit.h"

#define ABC "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"

static void digests_match_fips_180(void **state)
{
	AUTO(hasher) struct hasher *pieces = hasher_new();
	AUTO(hasher) struct hasher *sha1 = hasher_new_sha1();
	const struct hash whole = hash_of("abc", 3);
	uint8_t digest[SHA1_SIZE];
	char hex[2 * SHA1_SIZE + 1];

	(void)state;
	hasher_add(pieces, "a", 1);
	hasher_add(pieces, "bc", 2);

	const struct hash joined = hasher_finish(pieces);

	assert_string_equal(hash_hex(&whole).text, ABC);
	assert_true(hash_equal_secret(&whole, &joined));
	hasher_add(sha1, "abc", 3);
	hasher_finish_sha1(sha1, digest);
	hex_encode(digest, sizeof(digest), hex);
	assert_string_equal(hex, "a9993e364706816aba3e25717850c26c9cd0d89d");
}

static void hmac_matches_rfc_4231(void **state)
{
	const char *question = "what do ya want for nothing?";
	const char *message = "Test Using Larger Than Block-Size Key - Hash Key First";
	uint8_t long_key[131];

	(void)state;
	memset(long_key, 0xaa, sizeof(long_key));

	const struct hash second = hash_hmac("Jefe", 4, question, strlen(question));
	const struct hash sixth = hash_hmac(long_key, sizeof(long_key), message, strlen(message));

	assert_string_equal(hash_hex(&second).text,
			    "5bdcc146bf60754e6a042426089575c75a003f089d2739839dec58b964ec3843");
	assert_string_equal(hash_hex(&sixth).text,
			    "60e431591ee0b67f0d8a26aacbf5b77f8e0bc6213728c5140546040f0ee37f54");
}

static void only_a_whole_lower_case_id_parses(void **state)
{
	char upper[] = ABC;
	struct hash hash;

	(void)state;
	upper[0] = 'B';
	assert_false(hash_parse(upper, &hash));
	assert_false(hash_parse("ba78", &hash));
	assert_false(hash_parse(ABC "0", &hash));
	assert_true(hash_parse(ABC, &hash));
	assert_string_equal(hash_hex(&hash).text, ABC);
	assert_string_not_equal(random_id().text, random_id().text);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(digests_match_fips_180),
		cmocka_unit_test(hmac_matches_rfc_4231),
		cmocka_unit_test(only_a_whole_lower_case_id_parses),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
