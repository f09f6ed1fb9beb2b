#include "store/objects/content_builder.h"

#include <string.h>

#include "store/objects/chunk_list.h"
#include "store/util/text.h"

struct content_builder {
	struct writer *writer;
	uint64_t size;
	/* The start of the last chunk, up to its last byte that was given as data. */
	struct buf partial;
	struct chunk_change *chunks; /* those that are no holes */
	size_t chunk_count;
};

struct patching {
	struct writer *writer;
	struct reading *reading;
	const struct content_patch *patch;
	uint64_t kept;
	size_t next; /* change */
};

struct content_builder *content_builder_new(struct writer *writer)
{
	struct content_builder *builder = xcalloc(1, sizeof(*builder));

	builder->writer = writer;
	return builder;
}

void content_builder_free(struct content_builder *builder)
{
	if (!builder)
		return;
	buf_release(&builder->partial);
	free(builder->chunks);
	free(builder);
}

static int check_size(uint64_t size, uint64_t extra, struct error *err)
{
	if (extra > FILE_SIZE_MAX - size)
		return error_set(err, ERROR_LIMIT, "a file cannot be larger than %s",
				 text_size(FILE_SIZE_MAX).text);
	return 0;
}

/* Stores the chunk that ends at the builder's size. */
static int store_chunk(struct content_builder *builder, const char *data, size_t size,
		       struct error *err)
{
	struct chunk_change chunk = { .index = (builder->size - 1) / CHUNK_SIZE };

	if (bytes_are_zero(data, size))
		return 0;
	TRY(writer_add(builder->writer, OBJECT_CHUNK, data, size, &chunk.hash, err));
	*ARRAY_PUSH(builder->chunks, builder->chunk_count) = chunk;
	return 0;
}

static void pad_partial(struct content_builder *builder, size_t size)
{
	struct buf *partial = &builder->partial;

	memset(buf_reserve(partial, size - partial->size), 0, size - partial->size);
	buf_resize(partial, size);
}

static int store_partial(struct content_builder *builder, struct error *err)
{
	if (!builder->partial.size)
		return 0;
	pad_partial(builder, (builder->size - 1) % CHUNK_SIZE + 1);
	TRY(store_chunk(builder, builder->partial.data, builder->partial.size, err));
	buf_resize(&builder->partial, 0);
	return 0;
}

int content_builder_add(struct content_builder *builder, const void *data, size_t size,
			struct error *err)
{
	TRY(check_size(builder->size, size, err));
	for (const char *next = data; size;) {
		const size_t filled = builder->size % CHUNK_SIZE;
		const size_t part = MIN(size, CHUNK_SIZE - filled);

		builder->size += part;
		if (part == CHUNK_SIZE) {
			TRY(store_chunk(builder, next, part, err));
		} else {
			pad_partial(builder, filled);
			buf_add(&builder->partial, next, part);
			if (filled + part == CHUNK_SIZE)
				TRY(store_partial(builder, err));
		}
		next += part;
		size -= part;
	}
	return 0;
}

int content_builder_add_zeros(struct content_builder *builder, uint64_t size, struct error *err)
{
	const uint64_t room = CHUNK_SIZE - builder->size % CHUNK_SIZE;

	TRY(check_size(builder->size, size, err));
	if (size >= room) {
		builder->size += room;
		size -= room;
		TRY(store_partial(builder, err));
	}
	builder->size += size;
	return 0;
}

int content_builder_finish(struct content_builder *builder, struct content *out, struct error *err)
{
	TRY(store_partial(builder, err));

	AUTO_FREE struct chunk_change *chunks = TAKE(builder->chunks);
	const struct content_patch patch = {
		.size = builder->size,
		.changes = chunks,
		.change_count = builder->chunk_count,
	};

	builder->size = 0;
	builder->chunk_count = 0;
	return content_write_patch(builder->writer, NULL, &patch, out, err);
}

int content_write_link(struct writer *writer, const char *target, struct content *out,
		       struct error *err)
{
	const size_t size = strlen(target);
	struct hash hash;

	if (size == 0 || size >= PATH_MAX)
		return error_set(err, ERROR_INVALID, "a link's target must have 1 to %d bytes",
				 PATH_MAX - 1);
	TRY(writer_add(writer, OBJECT_METADATA, target, size, &hash, err));
	*out = (struct content){ .size = size, .allocated = size, .root = hash };
	return 0;
}

/* Gives a node without changes its old content, and tells whether that settles it. */
static int reuse(const struct patching *patching, struct chunk_node *node, bool *settled,
		 struct error *err)
{
	const struct content *base = patching->patch->base;
	struct chunk_node old;

	*settled = node->first >= patching->kept;
	if (*settled || node->level > chunk_list_root(base).level)
		return 0;
	TRY(chunk_list_find(patching->reading, base, node->level, node->first, &old, err));
	*settled = hash_is_zero(&old.hash);
	if (*settled)
		return 0;
	if (old.size != node->size || node->first + chunk_count(node->size) > patching->kept) {
		if (node->level == 0)
			return error_set(err, ERROR_INVALID, "a kept chunk changes its length");
		return 0;
	}
	*settled = true;
	*node = old;
	return writer_require(patching->writer, &old.hash, err);
}

/* Fills in the hash and the allocated size of `node`. */
static int build(struct patching *patching, struct chunk_node *node, struct error *err)
{
	const struct content_patch *patch = patching->patch;
	RELEASE(buf) struct buf page = { 0 };
	bool settled = false;

	if (patching->next == patch->change_count ||
	    patch->changes[patching->next].index >= node->first + chunk_span(node->level)) {
		TRY(reuse(patching, node, &settled, err));
	} else if (node->level == 0) {
		node->hash = patch->changes[patching->next++].hash;
		node->allocated = hash_is_zero(&node->hash) ? 0 : node->size;
	}
	if (settled || node->level == 0)
		return 0;
	chunk_page_begin(&page, node);
	for (size_t i = 0; i < chunk_node_children(node); i++) {
		struct chunk_node child = chunk_node_slot(node, i);

		TRY(build(patching, &child, err));
		chunk_page_add(&page, &child);
		node->allocated += child.allocated;
	}
	if (!node->allocated)
		return 0;
	return writer_add(patching->writer, OBJECT_METADATA, page.data, page.size, &node->hash,
			  err);
}

int content_write_patch(struct writer *writer, struct reading *reading,
			const struct content_patch *patch, struct content *out, struct error *err)
{
	struct patching patching = { .writer = writer, .reading = reading, .patch = patch };

	TRY(check_size(0, patch->size, err));
	for (size_t i = 0; i < patch->change_count; i++)
		if (patch->changes[i].index >= chunk_count(patch->size) ||
		    (i > 0 && patch->changes[i].index <= patch->changes[i - 1].index))
			return error_set(err, ERROR_INVALID,
					 "a changed chunk is out of order or past the file's end");
	if (patch->base)
		patching.kept = MIN(patch->kept, chunk_count(MIN(patch->base->size, patch->size)));

	struct chunk_node root = chunk_list_root(&(struct content){ .size = patch->size });

	TRY(build(&patching, &root, err));
	*out = (struct content){ .size = patch->size,
				 .allocated = root.allocated,
				 .root = root.hash };
	return 0;
}
