#include "store/objects/xattrs.h"

#include <linux/limits.h>
#include <string.h>

#include "store/util/codec.h"

bool xattrs_next(const void *set, size_t size, size_t *position, struct xattr *out)
{
	if (*position >= size)
		return false;

	const char *name = (const char *)set + *position;
	struct decoder in = { .next = (const uint8_t *)name, .left = size - *position };
	const size_t length = strnlen(name, in.left);
	size_t value_size = 0;

	decode_raw(&in, length + 1);

	const void *value = decode_bytes(&in, XATTRS_SIZE_MAX, &value_size);

	if (in.failed || length == 0 || length > XATTR_NAME_MAX)
		return false;
	*out = (struct xattr){ .name = name, .value = value, .size = value_size };
	*position = size - in.left;
	return true;
}

bool xattrs_find(const void *set, size_t size, const char *name, struct xattr *out)
{
	struct xattr item;

	for (size_t position = 0; xattrs_next(set, size, &position, &item);) {
		if (strcmp(item.name, name) == 0) {
			*out = item;
			return true;
		}
	}
	return false;
}

static void add(struct buf *set, const struct xattr *item)
{
	buf_add(set, item->name, strlen(item->name) + 1);
	encode_bytes(set, item->value, item->size);
}

/* `set` without `name`, and with `replacement` in its place unless that is NULL. */
static struct buf rebuild(const struct buf *set, const char *name, const struct xattr *replacement)
{
	struct buf result = { 0 };
	struct xattr item;

	for (size_t position = 0; xattrs_next(set->data, set->size, &position, &item);) {
		const int order = strcmp(item.name, name);

		if (order >= 0 && replacement)
			add(&result, TAKE(replacement));
		if (order != 0)
			add(&result, &item);
	}
	if (replacement)
		add(&result, replacement);
	return result;
}

int xattrs_set(struct buf *set, const char *name, const void *value, size_t size)
{
	if (!*name || strlen(name) > XATTR_NAME_MAX)
		return -ERANGE;
	if (size > XATTRS_SIZE_MAX)
		return -ENOSPC;

	struct buf result = rebuild(set, name, &(struct xattr){ name, value, size });

	if (result.size > XATTRS_SIZE_MAX) {
		buf_release(&result);
		return -ENOSPC;
	}
	buf_release(set);
	*set = result;
	return 0;
}

bool xattrs_remove(struct buf *set, const char *name)
{
	struct xattr item;

	if (!xattrs_find(set->data, set->size, name, &item))
		return false;

	const struct buf result = rebuild(set, name, NULL);

	buf_release(set);
	*set = result;
	return true;
}
