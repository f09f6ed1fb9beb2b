#include "store/util/json.h"

#include <string.h>

#include "tests/unit/support/unit.h"

static void any_bytes_survive_in_a_string(void **state)
{
	const char *name = "\xff\xc3\xa9\"\\udc80\n\x7f\xf0\x9f\x92\x80";
	AUTO(cJSON) cJSON *object = cJSON_CreateObject();
	AUTO(cJSON) cJSON *parsed = NULL;
	struct error err;

	(void)state;
	json_add_string(object, "name", name);

	AUTO_FREE char *text = json_print(object, false);

	assert_string_equal(
		text, "{\"name\":\"\\udcff\xc3\xa9\\\"\\\\udc80\\n\\u007f\xf0\x9f\x92\x80\"}");
	assert_int_equal(json_parse(text, strlen(text), &parsed, &err), 0);
	assert_string_equal(json_string(parsed, "name"), name);
}

static void a_surrogate_pair_is_not_taken_for_a_byte(void **state)
{
	const char *text = "\"\\ud83d\\udc80\\udc80\"";
	AUTO(cJSON) cJSON *parsed = NULL;
	struct error err;

	(void)state;
	assert_int_equal(json_parse(text, strlen(text), &parsed, &err), 0);
	assert_string_equal(cJSON_GetStringValue(parsed), "\xf0\x9f\x92\x80\x80");
}

static void integers_are_exact(void **state)
{
	AUTO(cJSON) cJSON *object = cJSON_CreateObject();
	AUTO(cJSON) cJSON *parsed = NULL;
	struct error err;

	(void)state;
	json_add_uint(object, "a", JSON_EXACT_MAX - 1);
	json_add_uint(object, "b", UINT64_MAX);
	json_add_int(object, "c", INT64_MIN);
	json_add_string(object, "d", "5");
	cJSON_AddNumberToObject(object, "e", 1.5);

	AUTO_FREE char *text = json_print(object, false);

	unit_assert_contains(text, "\"a\":9007199254740991,\"b\":\"18446744073709551615\"");
	assert_int_equal(json_parse(text, strlen(text), &parsed, &err), 0);
	assert_int_equal(json_uint(parsed, "a", 7), JSON_EXACT_MAX - 1);
	assert_int_equal(json_uint(parsed, "b", 7), UINT64_MAX);
	assert_int_equal(json_int(parsed, "b", 7), 7);
	assert_int_equal(json_int(parsed, "c", 7), INT64_MIN);
	assert_int_equal(json_uint(parsed, "c", 7), 7);
	assert_int_equal(json_uint(parsed, "d", 7), 7);
	assert_int_equal(json_uint(parsed, "e", 7), 7);
	assert_int_equal(json_uint(parsed, "A", 7), 7);
}

static void bad_text_is_refused_with_its_line(void **state)
{
	static const char *const bad[] = {
		"{\n\"a\": }", "{}\nx", "\n\"a\\u0000b\"", "\n\"a\\uZZZZ\"", "[\n1,", "[1\n,]",
	};
	cJSON *parsed = NULL;
	struct error err;

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++) {
		assert_int_equal(json_parse(bad[i], strlen(bad[i]), &parsed, &err), -EBADMSG);
		unit_assert_contains(err.message, "line 2: ");
	}
	assert_int_equal(json_parse("{}\0x", 4, &parsed, &err), -EBADMSG);
	assert_int_equal(json_parse(NULL, 0, &parsed, &err), -EBADMSG);
}

static void relaxed_text_keeps_what_is_in_strings(void **state)
{
	const char *file = "# it's \\users\r\n{ /* \" */ \"a\": [\"//#/*\\\",]\", // x\r\n], }";
	AUTO(cJSON) cJSON *parsed = NULL;
	struct error err;

	(void)state;
	assert_int_equal(json_parse_relaxed("{} /* x", 7, &parsed, &err), -EBADMSG);
	assert_int_equal(json_parse_relaxed("[,]", 3, &parsed, &err), -EBADMSG);
	assert_int_equal(json_parse_relaxed(file, strlen(file), &parsed, &err), 0);

	AUTO_FREE char *text = json_print(parsed, true);

	assert_string_equal(text, "{\n  \"a\": [\n    \"//#/*\\\",]\"\n  ]\n}");
}

static void documents_carry_a_format_and_a_version(void **state)
{
	AUTO(cJSON) cJSON *document = json_new_document("thing", 2);
	AUTO_FREE char *text = json_print(document, false);
	AUTO(cJSON) cJSON *parsed = NULL;
	struct error err;

	(void)state;
	assert_int_equal(json_parse_document(text, strlen(text), "thing", 1, &parsed, &err),
			 -EPROTO);
	assert_int_not_equal(json_parse_document(text, strlen(text), "other", 2, &parsed, &err), 0);
	assert_int_equal(err.code, ERROR_CORRUPT);
	assert_int_equal(json_parse_document(text, strlen(text), "thing", 3, &parsed, &err), 0);
}

static void an_error_travels_with_its_code_and_cause(void **state)
{
	AUTO(cJSON) cJSON *object = cJSON_CreateObject();
	struct error sent;
	struct error got;

	(void)state;
	assert_int_equal(json_take_error(object, &got), 0);
	assert_int_equal(error_errno(&sent, ENOSPC, "cannot write %5000s", "x"), -ENOSPC);
	assert_int_equal(error_wrap(&sent, -ENOSPC, "saving"), -ENOSPC);
	json_add_error(object, &sent);
	assert_int_equal(json_take_error(object, &got), -ENOSPC);
	assert_int_equal(got.code, ERROR_NO_SPACE);
	unit_assert_contains(got.message, "saving: cannot write");
	unit_assert_contains(got.message, "x: No space left on device");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(any_bytes_survive_in_a_string),
		cmocka_unit_test(a_surrogate_pair_is_not_taken_for_a_byte),
		cmocka_unit_test(integers_are_exact),
		cmocka_unit_test(bad_text_is_refused_with_its_line),
		cmocka_unit_test(relaxed_text_keeps_what_is_in_strings),
		cmocka_unit_test(documents_carry_a_format_and_a_version),
		cmocka_unit_test(an_error_travels_with_its_code_and_cause),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
