/* A directory page that parses has safe names in order, and items that encode to the same bytes. */
#include <assert.h>
#include <string.h>

#include "store/objects/root.h"
#include "store/objects/tree_page.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check_page(const struct tree_page *page)
{
	RELEASE(buf) struct buf again = { 0 };
	char last[NAME_MAX + 1] = "";

	buf_add(&again, page->object->data, 2);
	encode_varint(&again, page->table->count);
	for (size_t i = 0; i < page->table->count; i++) {
		struct entry entry;

		tree_page_name(page, i, entry.name);
		assert(strcmp(last, entry.name) < 0 && !strchr(entry.name, '/') &&
		       strcmp(entry.name, "..") != 0);
		assert(page->table->items[i].rank < page->table->totals.entries);
		memcpy(last, entry.name, strlen(entry.name) + 1);
		encode_u8(&again, (uint8_t)strlen(entry.name));
		buf_add_string(&again, entry.name);
		if (page->table->level) {
			const struct subtree part = tree_page_subtree(page, i);

			subtree_encode(&again, &part);
		} else {
			tree_page_meta(page, i, &entry.meta);
			meta_encode(&again, &entry.meta);
		}
	}
	assert(again.size == page->object->size &&
	       memcmp(again.data, page->object->data, again.size) == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO_FREE struct tree_table *table = tree_table_parse(data, size);
	struct error err;
	struct meta root;

	if (table)
		check_page(&(struct tree_page){ &(struct object){ data, size }, table });
	if (root_decode(data, size, &root, &err) == 0)
		assert(S_ISDIR(root.mode) && root.subtree.entries < SNAPSHOT_ENTRIES_MAX);
	return 0;
}
