/* A file's extended attributes as one run of bytes, sorted by name. Empty means none. */
#pragma once

#include "store/util/buf.h"

/* Names and values of one file together. ext4 holds one block, 4 KiB. */
#define XATTRS_SIZE_MAX (128 * KIB)

struct xattr {
	const char *name; /* ends in a NUL; both point into the set */
	const void *value;
	size_t size;
};

/* Steps through a set from `*position` = 0. False at the end, or where the set is malformed. */
bool xattrs_next(const void *set, size_t size, size_t *position, struct xattr *out);
bool xattrs_find(const void *set, size_t size, const char *name, struct xattr *out);
/* Adds or replaces; -ENOSPC, with `set` unchanged, past XATTRS_SIZE_MAX. */
int xattrs_set(struct buf *set, const char *name, const void *value, size_t size);
/* False if there was none. */
bool xattrs_remove(struct buf *set, const char *name);
