#include "store/backend/s3/endpoint.h"

#include <ctype.h>
#include <string.h>

#include "store/backend/s3/profile.h"
#include "store/util/text.h"

#define LOWER_OR_DIGIT "abcdefghijklmnopqrstuvwxyz0123456789"
#define ALPHANUMERIC LOWER_OR_DIGIT "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define DNS_LABEL_MAX 63

static bool made_of(const char *text, const char *characters)
{
	return *text && !text[strspn(text, characters)];
}

static char *without_final_slashes(const char *text)
{
	size_t length = strlen(text);

	while (length && text[length - 1] == '/')
		length--;
	return xstrndup(text, length);
}

bool endpoint_region_valid(const char *region)
{
	return made_of(region, ALPHANUMERIC "-_") && strlen(region) < REGION_SIZE;
}

static int parse_location(struct endpoint *endpoint, const char *location, struct error *err)
{
	const char *rest = location + strlen("s3://");
	const size_t length = strcspn(rest, "/");
	AUTO_FREE char *prefix = without_final_slashes(rest + length + (rest[length] == '/'));

	endpoint->bucket = xstrndup(rest, length);
	endpoint->prefix = xasprintf("%s%s", prefix, *prefix ? "/" : "");
	if (!made_of(endpoint->bucket, ALPHANUMERIC ".-_") || *endpoint->bucket == '.')
		return error_set(err, ERROR_SETTINGS,
				 "an S3 location is s3://BUCKET/PREFIX, with a bucket of letters, "
				 "digits, dots and dashes; a server goes in AWS_ENDPOINT_URL");
	return 0;
}

/* The URL stays out of the messages, since a mistaken one may hold a password. */
static int parse_url(struct endpoint *endpoint, const char *url, struct error *err)
{
	const char *default_port;
	size_t length;

	endpoint->tls = strncasecmp(url, "https://", strlen("https://")) == 0;
	if (!endpoint->tls && strncasecmp(url, "http://", strlen("http://")) != 0)
		return error_set(err, ERROR_SETTINGS,
				 "the S3 endpoint (AWS_ENDPOINT_URL) must start with https:// or "
				 "http://");
	url = strstr(url, "://") + strlen("://");
	length = strcspn(url, "/");
	endpoint->authority = xstrndup(url, length);
	endpoint->base_path = without_final_slashes(url + length);
	if (!made_of(endpoint->authority, ALPHANUMERIC ".-_:[]") ||
	    (*endpoint->base_path && !made_of(endpoint->base_path, ALPHANUMERIC "/.-_~")))
		return error_set(err, ERROR_SETTINGS,
				 "the S3 endpoint (AWS_ENDPOINT_URL) must be "
				 "https://HOST[:PORT][/PATH], without a user or a query");
	for (char *at = endpoint->authority; *at; at++)
		*at = (char)tolower((unsigned char)*at);
	default_port = endpoint->tls ? ":443" : ":80";
	if (text_ends_with(endpoint->authority, default_port))
		endpoint->authority[length - strlen(default_port)] = '\0';
	return 0;
}

/* The first that is set of `names`: variables in upper case, and settings of the profile. */
static char *first_set(const struct profile *profile, const char *const *names)
{
	char *value = NULL;

	for (; *names && !value; names++)
		value = isupper((unsigned char)**names) ? profile_variable(*names)
							: xstrdup(profile_get(profile, *names));
	return value;
}

#define FIRST_SET(profile, ...) first_set((profile), (const char *const[]){ __VA_ARGS__, NULL })

static int choose_addressing(struct endpoint *endpoint, const char *style, struct error *err)
{
	if (!style || strcasecmp(style, "auto") == 0)
		/* A dot in the bucket would not match the wildcard certificate. */
		endpoint->virtual_host = (!endpoint->authority ||
					  text_ends_with(endpoint->authority, ".amazonaws.com")) &&
					 made_of(endpoint->bucket, LOWER_OR_DIGIT "-") &&
					 strlen(endpoint->bucket) <= DNS_LABEL_MAX;
	else if (strcasecmp(style, "virtual") == 0)
		endpoint->virtual_host = true;
	else if (strcasecmp(style, "path") != 0)
		return error_set(err, ERROR_SETTINGS,
				 "the S3 addressing style is %s; it must be path, virtual or auto",
				 style);
	return 0;
}

static int apply_settings(struct endpoint *endpoint, const struct profile *profile,
			  struct error *err)
{
	AUTO_FREE char *url = FIRST_SET(profile, "AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL",
					"s3.endpoint_url", "endpoint_url");
	AUTO_FREE char *region = FIRST_SET(profile, "AWS_REGION", "AWS_DEFAULT_REGION", "region");
	AUTO_FREE char *bundle = FIRST_SET(profile, "AWS_CA_BUNDLE", "ca_bundle");
	AUTO_FREE char *style = FIRST_SET(profile, "CARREL_S3_ADDRESSING", "s3.addressing_style");

	if (url) {
		TRY(parse_url(endpoint, url, err));
	} else {
		endpoint->tls = true;
		endpoint->base_path = xstrdup("");
	}
	if (region && !endpoint_region_valid(region))
		return error_set(err, ERROR_SETTINGS,
				 "the AWS region \"%s\" is not a name such as eu-west-1", region);
	text_copy(endpoint->region, sizeof(endpoint->region), region ? region : "us-east-1");
	if (bundle)
		endpoint->ca_bundle = profile_expand_path(bundle);
	return choose_addressing(endpoint, style, err);
}

int endpoint_load(const char *location, struct endpoint *out, struct error *err)
{
	RELEASE(endpoint) struct endpoint endpoint = { 0 };
	RELEASE(profile) struct profile profile = { 0 };

	TRY(parse_location(&endpoint, location, err));
	profile_locate(&profile);
	TRY(profile_read(&profile, err));
	TRY(apply_settings(&endpoint, &profile, err));
	*out = endpoint;
	endpoint = (struct endpoint){ 0 };
	return 0;
}

void endpoint_release(struct endpoint *endpoint)
{
	free(endpoint->bucket);
	free(endpoint->prefix);
	free(endpoint->authority);
	free(endpoint->base_path);
	free(endpoint->ca_bundle);
	*endpoint = (struct endpoint){ 0 };
}

char *endpoint_identity(const struct endpoint *endpoint)
{
	if (!endpoint->authority)
		return xasprintf("s3://%s/%s", endpoint->bucket, endpoint->prefix);
	return xasprintf("s3://%s/%s at %s%s", endpoint->bucket, endpoint->prefix,
			 endpoint->authority, endpoint->base_path);
}

char *endpoint_host(const struct endpoint *endpoint, const char *region)
{
	struct buf host = { 0 };

	if (endpoint->virtual_host)
		buf_printf(&host, "%s.", endpoint->bucket);
	if (endpoint->authority)
		buf_add_string(&host, endpoint->authority);
	else
		buf_printf(&host, "s3.%s.amazonaws.com%s", region,
			   text_starts_with(region, "cn-") ? ".cn" : "");
	return buf_take(&host);
}

char *endpoint_path(const struct endpoint *endpoint, const char *key)
{
	struct buf path = { 0 };

	buf_printf(&path, "%s/", endpoint->base_path);
	if (!endpoint->virtual_host)
		buf_printf(&path, "%s%s", endpoint->bucket, key ? "/" : "");
	if (key) {
		text_add_url_encoded(&path, endpoint->prefix, true);
		text_add_url_encoded(&path, key, true);
	}
	return buf_take(&path);
}
