/* Writing a file's bytes: all of them as a stream, or the chunks that changed. */
#pragma once

#include "store/objects/writer.h"

struct content_builder;

/* A chunk of zeros becomes a hole, so the result does not depend on how the source was stored. */
struct content_builder *content_builder_new(struct writer *writer);
void content_builder_free(struct content_builder *builder);
DEFINE_AUTO(content_builder, content_builder_free)

int content_builder_add(struct content_builder *builder, const void *data, size_t size,
			struct error *err);
int content_builder_add_zeros(struct content_builder *builder, uint64_t size, struct error *err);
/* Leaves the builder ready for another file. */
int content_builder_finish(struct content_builder *builder, struct content *out, struct error *err);

/* The content of a symbolic link. */
int content_write_link(struct writer *writer, const char *target, struct content *out,
		       struct error *err);

struct chunk_change {
	uint64_t index;
	struct hash hash; /* from writer_add, of exactly that chunk's length; zero for a hole */
};

/* A file of `size` bytes: the first `kept` chunks of `base`, then holes, with `changes` on top. */
struct content_patch {
	const struct content *base;
	uint64_t kept; /* each has the same length as in `base`, or is among the changes */
	uint64_t size;
	const struct chunk_change *changes; /* by rising index */
	size_t change_count;
};

/* Reads no chunk, and only those pages of the chunk list that it must. */
int content_write_patch(struct writer *writer, struct reading *reading,
			const struct content_patch *patch, struct content *out, struct error *err);
