/* The input is a file's size and its top page. If that fits, its children tile the file. */
#include <assert.h>

#include "store/objects/chunk_list.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct decoder in = { data, size, false };
	const struct content content = { .size = decode_bounded(&in, FILE_SIZE_MAX) };
	const struct chunk_node root = chunk_list_root(&content);
	const struct object page = { in.next, in.left };
	uint64_t end = 0;

	if (in.failed || root.level == 0 || !chunk_page_fits(&page, &root))
		return 0;
	for (size_t i = 0; i < chunk_node_children(&root); i++) {
		const struct chunk_node child = chunk_page_child(&page, &root, i);

		assert(child.first * CHUNK_SIZE == end && child.size > 0);
		assert(child.allocated <= child.size &&
		       hash_is_zero(&child.hash) == !child.allocated);
		end += child.size;
	}
	assert(end == content.size);
	return 0;
}
