/* Where a bucket is, from its s3:// location, the AWS variables and the profile. */
#pragma once

#include "store/util/error.h"

/* Room for any region's name. */
#define REGION_SIZE 64

struct endpoint {
	char *bucket;
	char *prefix; /* "" or ending in a slash */
	bool tls;
	char *authority;   /* HOST[:PORT], or NULL for AWS, where it follows from the region */
	char *base_path;   /* "" or starting with a slash */
	bool virtual_host; /* the bucket is in the host name and not in the path */
	char *ca_bundle;   /* or NULL for the system's */
	char region[REGION_SIZE];
};

/* ERROR_SETTINGS names what is wrong. */
int endpoint_load(const char *location, struct endpoint *out, struct error *err);
void endpoint_release(struct endpoint *endpoint);

/* Whether it is safe in a host name and a header. */
bool endpoint_region_valid(const char *region);
/* The caller frees these. */
char *endpoint_identity(const struct endpoint *endpoint);
char *endpoint_host(const struct endpoint *endpoint, const char *region);
/* Percent-encoded. `key` is under the prefix, or NULL for the bucket itself. */
char *endpoint_path(const struct endpoint *endpoint, const char *key);
