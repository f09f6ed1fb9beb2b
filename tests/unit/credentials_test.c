#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <string.h>

#include <cmocka.h>

#include "store/backend/s3/credentials.h"
#include "store/backend/s3/profile.h"
#include "store/util/clock.h"
#include "store/util/file.h"
#include "tests/unit/support/aws.h"
#include "tests/unit/support/unit.h"

#define KEYS(id) "aws_access_key_id=" id "\naws_secret_access_key=secret\n"

static int enter_directory(void **state)
{
	char *dir = xstrdup("/tmp/carrel-credentials.XXXXXX");

	*state = dir;
	return !mkdtemp(dir) || chdir(dir) || aws_forget_environment() ||
	       setenv("AWS_CONFIG_FILE", "config", 1) ||
	       setenv("AWS_SHARED_CREDENTIALS_FILE", "credentials", 1);
}

static int leave_directory(void **state)
{
	AUTO_FREE char *dir = *state;
	struct error err;

	return chdir("/") || dir_remove(AT_FDCWD, dir, &err);
}

static void save(const char *path, const char *text)
{
	struct error err;

	assert_int_equal(file_replace(AT_FDCWD, path, text, strlen(text), FILE_VOLATILE, &err), 0);
}

static void assert_key(struct keyring *keyring, int64_t now_ms, const char *expected)
{
	RELEASE(credentials) struct credentials credentials = { 0 };
	struct error err = { 0 };

	keyring_get(keyring, now_ms, &credentials, &err);
	assert_string_equal(credentials.access_key ? credentials.access_key : err.message,
			    expected);
	assert_string_equal(credentials.secret_key, "secret");
}

static void assert_refused(const char *part)
{
	AUTO(keyring) struct keyring *keyring = keyring_new(MINUTE_MS);
	struct credentials credentials;
	struct error err;

	assert_true(keyring_get(keyring, 0, &credentials, &err) < 0);
	if (!strstr(err.message, part) || strstr(err.message, "hush"))
		fail_msg("%s", err.message);
}

static void reads_files_as_people_save_them(void **state)
{
	static const char *const files[] = {
		"\xef\xbb\xbf[default]\r\naws_access_key_id = id\r\naws_secret_access_key = secret",
		"# keys\n[ default ] ; mine\n\n  AWS_ACCESS_KEY_ID\t=\tid # new\n"
		"    aws_secret_access_key: \"secret\"\n",
		"[other]\nnonsense\n[profile default]\naws_session_token =\n " KEYS("'id'"),
		"[default]\n" KEYS("id\xc2\xa0"),
		"[default]\n" KEYS("old") "[defaults]\n" KEYS("no") "[default]\n" KEYS("id"),
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(files); i++) {
		AUTO(keyring) struct keyring *keyring = keyring_new(MINUTE_MS);

		save("credentials", files[i]);
		assert_key(keyring, 0, "id");
	}
}

static void reads_nested_settings_and_services(void **state)
{
	RELEASE(profile) struct profile profile = { 0 };
	struct error err;

	(void)state;
	save("config", "[profile \"my work\"]\ns3 =\n  addressing_style = path\n  region = no\n"
		       "services = local\n[services local]\nsts =\n  endpoint_url = no\n"
		       "s3 =\n\tendpoint_url = http://127.0.0.1:9\n");
	setenv("AWS_PROFILE", "my work", 1);
	profile_locate(&profile);
	assert_int_equal(profile_read(&profile, &err), 0);
	assert_string_equal(profile_get(&profile, "s3.addressing_style"), "path");
	assert_string_equal(profile_get(&profile, "s3.endpoint_url"), "http://127.0.0.1:9");
	assert_null(profile_get(&profile, "region"));
}

static void takes_the_environment_and_then_the_credentials_file(void **state)
{
	AUTO(keyring) struct keyring *from_files = keyring_new(MINUTE_MS);
	AUTO(keyring) struct keyring *from_environment = NULL;

	(void)state;
	save("config", "[default]\n" KEYS("config"));
	save("credentials", "[default]\n" KEYS("credentials"));
	assert_key(from_files, 0, "credentials");
	setenv("AWS_ACCESS_KEY_ID", " environment\r", 1);
	assert_refused("the environment lacks the secret access key");
	setenv("AWS_SECRET_ACCESS_KEY", "secret\n", 1);
	from_environment = keyring_new(MINUTE_MS);
	assert_key(from_environment, 0, "environment");
}

static void names_what_is_wrong_and_no_secret(void **state)
{
	(void)state;
	save("credentials", "[default]\n\nhush\n");
	assert_refused("credentials: line 3 is not KEY = VALUE");
	save("credentials", "[default]\n" KEYS("id") "role_arn = other\n");
	assert_refused("export-credentials");
	save("credentials", "[default]\n" KEYS("id") "aws_session_token = hush hush\n");
	assert_refused("stray character");
	save("credentials", "[default]\ncredential_process = echo hush\n");
	assert_refused("did not print a JSON object");
	save("credentials", "[default]\ncredential_process = no-such-program\n");
	assert_refused("no-such-program");
}

static void save_output(const char *id, const char *expiry)
{
	AUTO_FREE char *text = xasprintf("{\"Version\": 1, \"AccessKeyId\": \"%s\", "
					 "\"SecretAccessKey\": \"secret\", \"Expiration\": \"%s\"}",
					 id, expiry);

	save("the output", text);
}

static void renews_before_the_expiry_and_bears_a_failure_until_then(void **state)
{
	AUTO(keyring) struct keyring *keyring = keyring_new(MINUTE_MS);
	struct credentials credentials;
	struct error err;

	(void)state;
	save("config", "[default]\ncredential_process = cat the\\ output\n");
	save_output("first", "1970-01-01T01:00:00Z");
	assert_key(keyring, 0, "first");
	save_output("second", "1970-01-01T03:00:00+01:00");
	assert_key(keyring, 54 * MINUTE_MS, "first");
	assert_key(keyring, 56 * MINUTE_MS, "second");
	assert_int_equal(unlink("the output"), 0);
	assert_key(keyring, 118 * MINUTE_MS, "second");
	assert_int_equal(keyring_get(keyring, 121 * MINUTE_MS, &credentials, &err), -EKEYREJECTED);
}

static void reads_rotated_keys_after_a_refusal_or_a_minute(void **state)
{
	AUTO(keyring) struct keyring *keyring = keyring_new(MINUTE_MS);
	RELEASE(credentials) struct credentials refused = { 0 };
	struct error err;

	(void)state;
	save("credentials", "[default]\n" KEYS("first"));
	assert_int_equal(keyring_get(keyring, 0, &refused, &err), 0);
	assert_int_equal(keyring_renew(keyring, 0, &refused, &err), 0);
	credentials_release(&refused);
	assert_int_equal(keyring_get(keyring, 0, &refused, &err), 0);
	save("credentials", "[default]\n" KEYS("second"));
	assert_int_equal(keyring_renew(keyring, 0, &refused, &err), 1);
	save("credentials", "[default]\n" KEYS("third"));
	assert_key(keyring, SECOND_MS, "second");
	assert_key(keyring, MINUTE_MS, "third");
}

static void splits_a_command_without_a_shell(void **state)
{
	RELEASE(strvec) struct strvec words = { 0 };
	RELEASE(strvec) struct strvec expected = { 0 };

	(void)state;
	assert_true(credentials_split_command("\"/a b/c\"  --x='\\ \"' \"\" $HOME;\\'", &words));
	strvec_add_all(&expected, "/a b/c", "--x=\\ \"", "", "$HOME;'", NULL);
	unit_assert_same_strings(&words, &expected);
	assert_false(credentials_split_command("a 'b", &words));
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, enter_directory, leave_directory)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(reads_files_as_people_save_them),
		TEST(reads_nested_settings_and_services),
		TEST(takes_the_environment_and_then_the_credentials_file),
		TEST(names_what_is_wrong_and_no_secret),
		TEST(renews_before_the_expiry_and_bears_a_failure_until_then),
		TEST(reads_rotated_keys_after_a_refusal_or_a_minute),
		cmocka_unit_test(splits_a_command_without_a_shell),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
