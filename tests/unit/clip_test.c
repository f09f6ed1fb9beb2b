#include "sandbox/exec/clip.h"

#include <string.h>

#include "tests/unit/support/unit.h"

#define BAD "\xef\xbf\xbd"

/* With a limit of 6 that keeps 2, and in pieces of every size. */
static void check(const char *input, size_t size, const char *expected)
{
	for (size_t piece = 1; piece <= size + 1; piece++) {
		RELEASE(clip) struct clip clip = { .limit = 6, .keep = 2 };
		AUTO_FREE char *text = NULL;

		for (size_t at = 0; at < size; at += piece)
			clip_add(&clip, input + at, MIN(piece, size - at));
		text = clip_finish(&clip);
		assert_string_equal(text, expected);
	}
}

#define CHECK(input, expected) check((input), sizeof(input) - 1, (expected))

static void the_limit_counts_characters(void **state)
{
	(void)state;
	CHECK("", "");
	CHECK("é€😀é€😀", "é€😀é€😀");
	CHECK("é€😀é€😀x", "é€\n[3 characters omitted]\n😀x");
	CHECK("abcdefghijklmnopqrstuvwxyz", "ab\n[22 characters omitted]\nyz");
}

static void any_bytes_become_utf8(void **state)
{
	(void)state;
	CHECK("x\0y\xff", "x" BAD "y" BAD);
	CHECK("\xed\xa0\x80z\xe2\x82", BAD BAD BAD "z" BAD BAD);
}

static void memory_does_not_grow(void **state)
{
	RELEASE(clip) struct clip clip = { .limit = 8000, .keep = 2500 };
	char block[4096];

	(void)state;
	memset(block, 'x', sizeof(block));
	for (unsigned i = 0; i < 4096; i++)
		clip_add(&clip, block, sizeof(block));
	assert_true(clip.text.capacity + clip.pending.capacity < 128 * KIB);
	free(clip_finish(&clip));
	assert_int_equal(clip.omitted, 16 * MIB - 5000);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_limit_counts_characters),
		cmocka_unit_test(any_bytes_become_utf8),
		cmocka_unit_test(memory_does_not_grow),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
