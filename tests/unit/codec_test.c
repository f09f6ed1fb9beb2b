#include "store/util/codec.h"

#include "tests/unit/support/unit.h"

static void the_layout_is_fixed(void **state)
{
	RELEASE(buf) struct buf out = { 0 };

	(void)state;
	encode_u32(&out, 0x04030201);
	encode_varint(&out, 300);
	encode_bytes(&out, "x", 1);
	encode_time(&out, (struct timespec){ -2, 5 });
	assert_int_equal(out.size, 10);
	assert_memory_equal(out.data, "\1\2\3\4\xac\2\1x\3\5", 10);
}

static void extremes_come_back_and_every_prefix_fails(void **state)
{
	RELEASE(buf) struct buf out = { 0 };

	(void)state;
	encode_u64(&out, UINT64_MAX - 1);
	encode_varint(&out, UINT64_MAX);
	encode_time(&out, (struct timespec){ INT64_MIN, 999999999 });
	for (size_t size = 0; size <= out.size; size++) {
		struct decoder in = { (const uint8_t *)out.data, size, false };
		const uint64_t fixed = decode_u64(&in);
		const uint64_t varint = decode_varint(&in);
		const struct timespec time = decode_time(&in);

		assert_int_equal(in.failed, size < out.size);
		assert_int_equal(time.tv_sec, in.failed ? 0 : INT64_MIN);
		assert_true(in.failed || (fixed == UINT64_MAX - 1 && varint == UINT64_MAX));
	}
}

static bool refuses(const char *bytes, size_t size, uint64_t max)
{
	struct decoder in = { (const uint8_t *)bytes, size, false };

	return decode_bounded(&in, max) == 0 && in.failed;
}

static void padded_and_oversized_varints_fail(void **state)
{
	(void)state;
	assert_true(refuses("\x81\x00", 2, UINT64_MAX));
	assert_true(refuses("\xff\xff\xff\xff\xff\xff\xff\xff\xff\x02", 10, UINT64_MAX));
	assert_true(refuses("\x05", 1, 4));
	assert_false(refuses("\x05", 1, 5));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_layout_is_fixed),
		cmocka_unit_test(extremes_come_back_and_every_prefix_fails),
		cmocka_unit_test(padded_and_oversized_varints_fail),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
