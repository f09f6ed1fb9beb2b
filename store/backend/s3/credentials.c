#include "store/backend/s3/credentials.h"

#include <ctype.h>
#include <string.h>

#include "store/backend/s3/profile.h"
#include "store/util/clock.h"
#include "store/util/json.h"
#include "store/util/process.h"
#include "store/util/text.h"

/* Enough for a slow upload that was signed just before. Shorter lives are renewed at half. */
#define RENEW_AHEAD_MS (5 * MINUTE_MS)
/* Files state no expiry, so they are read again this often to pick up rotated keys. */
#define REREAD_MS MINUTE_MS

struct keyring {
	int64_t process_timeout_ms;
	struct credentials environment;
	pthread_mutex_t loading; /* guards `profile`, and is taken before `lock` */
	struct profile profile;
	pthread_mutex_t lock; /* guards the rest, and is never held for long */
	struct credentials current;
	int64_t renew_ms;
};

static void free_secret(char *secret)
{
	if (secret)
		explicit_bzero(secret, strlen(secret));
	free(secret);
}

void credentials_release(struct credentials *credentials)
{
	free(credentials->access_key);
	free_secret(credentials->secret_key);
	free_secret(credentials->session_token);
	free(credentials->origin);
	*credentials = (struct credentials){ 0 };
}

static void credentials_copy(struct credentials *out, const struct credentials *from)
{
	*out = *from;
	out->access_key = xstrdup(from->access_key);
	out->secret_key = xstrdup(from->secret_key);
	out->session_token = xstrdup(from->session_token);
	out->origin = xstrdup(from->origin);
}

struct keyring *keyring_new(int64_t process_timeout_ms)
{
	struct keyring *keyring = xcalloc(1, sizeof(*keyring));
	AUTO_FREE char *expiry = profile_variable("AWS_CREDENTIAL_EXPIRATION");

	keyring->process_timeout_ms = process_timeout_ms;
	pthread_mutex_init(&keyring->loading, NULL);
	pthread_mutex_init(&keyring->lock, NULL);
	profile_locate(&keyring->profile);
	keyring->environment = (struct credentials){
		.access_key = profile_variable("AWS_ACCESS_KEY_ID"),
		.secret_key = profile_variable("AWS_SECRET_ACCESS_KEY"),
		.session_token = profile_variable("AWS_SESSION_TOKEN"),
		.origin = xstrdup("the environment"),
	};
	if (expiry)
		text_parse_time(expiry, &keyring->environment.expires_ms);
	return keyring;
}

void keyring_free(struct keyring *keyring)
{
	if (!keyring)
		return;
	credentials_release(&keyring->environment);
	credentials_release(&keyring->current);
	profile_release(&keyring->profile);
	pthread_mutex_destroy(&keyring->loading);
	pthread_mutex_destroy(&keyring->lock);
	free(keyring);
}

bool credentials_split_command(const char *command, struct strvec *out)
{
	RELEASE(buf) struct buf word = { 0 };
	bool in_word = false;
	char quote = 0;

	for (const char *at = command; *at; at++) {
		if (!quote && isspace((unsigned char)*at)) {
			if (in_word)
				strvec_add(out, buf_string(&word));
			buf_resize(&word, 0);
			in_word = false;
			continue;
		}
		in_word = true;
		if (*at == quote)
			quote = 0;
		else if (!quote && strchr("\"'", *at))
			quote = *at;
		else if (*at == '\\' && at[1] &&
			 (!quote || (quote == '"' && strchr("\"\\", at[1]))))
			buf_add_char(&word, *++at);
		else
			buf_add_char(&word, *at);
	}
	if (in_word)
		strvec_add(out, buf_string(&word));
	return !quote;
}

int credentials_parse_output(const char *text, size_t size, struct credentials *out,
			     struct error *err)
{
	AUTO(cJSON) cJSON *document = NULL;
	RELEASE(buf) struct buf plain = { 0 };
	const char *expiry;
	const char *token;

	buf_add(&plain, text, size);
	text_normalise(&plain);
	if (json_parse(buf_string(&plain), plain.size, &document, err) < 0 ||
	    json_int(document, "Version", 0) != 1)
		return error_set(err, ERROR_CREDENTIALS,
				 "it did not print a JSON object with \"Version\": 1");
	expiry = json_string(document, "Expiration");
	if (expiry && !text_parse_time(expiry, &out->expires_ms))
		return error_set(err, ERROR_CREDENTIALS, "its Expiration is not an RFC 3339 time");
	out->access_key = xstrdup(json_string(document, "AccessKeyId"));
	out->secret_key = xstrdup(json_string(document, "SecretAccessKey"));
	token = json_string(document, "SessionToken");
	out->session_token = token && *token ? xstrdup(token) : NULL;
	return 0;
}

/* What the program printed may hold secrets, so none of it goes into a message. */
static int run_process(const struct keyring *keyring, const char *command, struct credentials *out,
		       struct error *err)
{
	RELEASE(process_result) struct process_result result = { 0 };
	RELEASE(strvec) struct strvec argv = { 0 };

	if (!credentials_split_command(command, &argv) || !argv.count)
		return error_set(err, ERROR_CREDENTIALS, "a quote is not closed");
	if (text_starts_with(argv.items[0], "~/")) {
		AUTO_FREE char *written = argv.items[0];

		argv.items[0] = profile_expand_path(written);
	}
	if (process_run(&(struct process_options){ .argv = argv.items },
			keyring->process_timeout_ms, &result, err) < 0) {
		const struct error cause = *err;

		return error_set(err, ERROR_CREDENTIALS, "%s", cause.message);
	}
	if (result.status != 0)
		return error_set(err, ERROR_CREDENTIALS,
				 "%s exited with status %d; run it by hand to see why",
				 argv.items[0], result.status);
	return credentials_parse_output(buf_string(&result.output), result.output.size, out, err);
}

static int fail_without_keys(const struct profile *profile, struct error *err)
{
	if (!profile->found && strcmp(profile->name, "default") != 0)
		return error_set(err, ERROR_CREDENTIALS,
				 "the AWS profile %s is in neither %s nor %s; check AWS_PROFILE",
				 profile->name, profile->credentials_path, profile->config_path);
	return error_set(err, ERROR_CREDENTIALS,
			 "no AWS credentials; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or "
			 "put keys or a credential_process under [%s] in %s",
			 profile->name, profile->credentials_path);
}

static int load_profile(struct keyring *keyring, struct credentials *out, struct error *err)
{
	struct profile *profile = &keyring->profile;
	const char *command;
	int result;

	TRY(profile_read(profile, err));
	command = profile_get(profile, "credential_process");
	out->access_key = xstrdup(profile_get(profile, "aws_access_key_id"));
	out->secret_key = xstrdup(profile_get(profile, "aws_secret_access_key"));
	/* Keys beside a role are those of another identity, and must not be used in its place. */
	if (!command && (profile_get(profile, "role_arn") ||
			 (!out->access_key && profile_get(profile, "sso_role_name"))))
		return error_set(
			err, ERROR_CREDENTIALS,
			"the AWS profile %s uses a role or SSO; use one with "
			"credential_process = aws configure export-credentials --profile %s",
			profile->name, profile->name);
	if (out->access_key || out->secret_key) {
		out->session_token = xstrdup(profile_get(profile, "aws_session_token"));
		out->origin = xasprintf("the AWS profile %s", profile->name);
		return 0;
	}
	if (!command)
		return fail_without_keys(profile, err);
	out->origin = xasprintf("the credential_process of the AWS profile %s", profile->name);
	result = run_process(keyring, command, out, err);
	return result < 0 ? error_wrap(err, result, "%s", out->origin) : 0;
}

static bool fits_header(const char *text)
{
	for (; text && *text; text++)
		if (*text <= ' ' || *text > '~')
			return false;
	return true;
}

static int load(struct keyring *keyring, struct credentials *out, struct error *err)
{
	if (keyring->environment.access_key || keyring->environment.secret_key)
		credentials_copy(out, &keyring->environment);
	else
		TRY(load_profile(keyring, out, err));
	if (!out->access_key || !out->secret_key)
		return error_set(err, ERROR_CREDENTIALS, "%s lacks the %s", out->origin,
				 out->access_key ? "secret access key" : "access key id");
	if (!fits_header(out->access_key) || !fits_header(out->session_token))
		return error_set(
			err, ERROR_CREDENTIALS,
			"the access key id or session token from %s has a space or a stray "
			"character in it; copy it again",
			out->origin);
	return 0;
}

static int64_t renewal_time(const struct credentials *credentials, int64_t now_ms)
{
	const int64_t left = credentials->expires_ms - now_ms;

	if (!credentials->expires_ms)
		return now_ms + REREAD_MS;
	return now_ms + MAX(left / 2, left - RENEW_AHEAD_MS);
}

/* Loads, unless another thread has done so since `generation`. */
static int reload(struct keyring *keyring, int64_t now_ms, uint64_t generation, struct error *err)
{
	RELEASE(credentials) struct credentials fresh = { 0 };
	struct credentials old;
	int result;
	LOCK_SCOPE(&keyring->loading);

	if (keyring->current.generation != generation)
		return 0;
	result = load(keyring, &fresh, err);
	if (result < 0)
		return result;
	fresh.generation = generation + 1;
	pthread_mutex_lock(&keyring->lock);
	old = keyring->current;
	keyring->current = fresh;
	keyring->renew_ms = renewal_time(&fresh, now_ms);
	pthread_mutex_unlock(&keyring->lock);
	fresh = old;
	return 0;
}

int keyring_get(struct keyring *keyring, int64_t now_ms, struct credentials *out, struct error *err)
{
	const struct credentials *current = &keyring->current;
	uint64_t generation;
	bool usable;
	bool due;

	pthread_mutex_lock(&keyring->lock);
	generation = current->generation;
	usable = generation && (!current->expires_ms || now_ms < current->expires_ms);
	due = now_ms >= keyring->renew_ms;
	/*
	 * This thread tries the renewal. The others, and it if it fails, go on with the old ones.
	 */
	if (usable && due)
		keyring->renew_ms = MAX(renewal_time(current, now_ms), now_ms + SECOND_MS);
	pthread_mutex_unlock(&keyring->lock);

	if (!usable)
		TRY(reload(keyring, now_ms, generation, err));
	else if (due)
		(void)reload(keyring, now_ms, generation, err);

	pthread_mutex_lock(&keyring->lock);
	credentials_copy(out, current);
	pthread_mutex_unlock(&keyring->lock);
	return 0;
}

int keyring_renew(struct keyring *keyring, int64_t now_ms, const struct credentials *refused,
		  struct error *err)
{
	const struct credentials *current = &keyring->current;

	TRY(reload(keyring, now_ms, refused->generation, err));
	LOCK_SCOPE(&keyring->lock);
	return !text_equal(current->access_key, refused->access_key) ||
	       !text_equal(current->secret_key, refused->secret_key) ||
	       !text_equal(current->session_token, refused->session_token);
}
