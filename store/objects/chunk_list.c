#include "store/objects/chunk_list.h"

#include "store/objects/memory.h"

#define PAGE_TAG 'L'
#define PAGE_HEADER_SIZE 2
#define FANOUT_BITS 10

_Static_assert(CHUNK_LIST_FANOUT == 1 << FANOUT_BITS, "the fanout is a power of two");

uint64_t chunk_count(uint64_t size)
{
	return howmany(size, CHUNK_SIZE);
}

uint64_t chunk_span(unsigned level)
{
	return (uint64_t)1 << (FANOUT_BITS * level);
}

struct chunk_node chunk_list_root(const struct content *content)
{
	struct chunk_node root = {
		.hash = content->root,
		.size = content->size,
		.allocated = content->allocated,
	};

	while (chunk_span(root.level) < chunk_count(content->size))
		root.level++;
	return root;
}

size_t chunk_node_children(const struct chunk_node *node)
{
	return howmany(chunk_count(node->size), chunk_span(node->level - 1));
}

struct chunk_node chunk_node_slot(const struct chunk_node *node, size_t number)
{
	const uint64_t span = chunk_span(node->level - 1);

	return (struct chunk_node){
		.level = node->level - 1,
		.first = node->first + number * span,
		.size = MIN(span * CHUNK_SIZE, node->size - number * span * CHUNK_SIZE),
	};
}

void chunk_page_begin(struct buf *out, const struct chunk_node *node)
{
	encode_u8(out, PAGE_TAG);
	encode_u8(out, (uint8_t)node->level);
}

void chunk_page_add(struct buf *out, const struct chunk_node *child)
{
	buf_add(out, &child->hash, HASH_SIZE);
	if (child->level)
		encode_u64(out, child->allocated);
}

static size_t entry_size(const struct chunk_node *node)
{
	return HASH_SIZE + (node->level > 1 ? sizeof(uint64_t) : 0);
}

bool chunk_page_fits(const struct object *page, const struct chunk_node *node)
{
	return page->size == PAGE_HEADER_SIZE + chunk_node_children(node) * entry_size(node) &&
	       page->data[0] == PAGE_TAG && page->data[1] == node->level;
}

struct chunk_node chunk_page_child(const struct object *page, const struct chunk_node *node,
				   size_t number)
{
	struct chunk_node child = chunk_node_slot(node, number);
	struct decoder in = {
		.next = page->data + PAGE_HEADER_SIZE + number * entry_size(node),
		.left = entry_size(node),
	};

	decode_copy(&in, &child.hash, HASH_SIZE);

	const uint64_t claimed = child.level ? decode_u64(&in) : child.size;

	if (!hash_is_zero(&child.hash))
		child.allocated = MIN(MAX(claimed, 1), child.size);
	return child;
}

int chunk_node_load(struct reading *reading, const struct chunk_node *node, struct object **out,
		    struct error *err)
{
	AUTO(object) struct object *object = NULL;

	TRY(object_get(reading, &node->hash, &object, err));
	if (node->level ? !chunk_page_fits(object, node) : object->size != node->size)
		return error_set(err, ERROR_CORRUPT, "object %s does not fit its place in a file",
				 hash_hex(&node->hash).text);
	if (node->level)
		object_mark_page(object);
	*out = TAKE(object);
	return 0;
}

int chunk_list_find(struct reading *reading, const struct content *content, unsigned level,
		    uint64_t index, struct chunk_node *out, struct error *err)
{
	struct chunk_node node = chunk_list_root(content);

	while (node.level > level && !hash_is_zero(&node.hash)) {
		AUTO(object) struct object *page = NULL;

		TRY(chunk_node_load(reading, &node, &page, err));
		node = chunk_page_child(page, &node,
					(index - node.first) / chunk_span(node.level - 1));
	}
	*out = node;
	return 0;
}
