/* Whatever a set holds, its items lie within it, and it can be added to and taken from. */
#include <assert.h>
#include <string.h>

#include "store/objects/xattrs.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	RELEASE(buf) struct buf set = { 0 };
	struct xattr item;

	for (size_t position = 0; xattrs_next(data, size, &position, &item);)
		assert(position <= size &&
		       (const uint8_t *)item.value + item.size == data + position);
	buf_add(&set, data, size);
	if (xattrs_set(&set, "user.m", "value", 5) < 0)
		return 0;
	assert(xattrs_find(set.data, set.size, "user.m", &item) && item.size == 5 &&
	       memcmp(item.value, "value", 5) == 0);
	assert(xattrs_remove(&set, "user.m") && !xattrs_find(set.data, set.size, "user.m", &item));
	return 0;
}
