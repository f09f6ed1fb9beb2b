/* Reading the bytes of a stored file. Holes read as zeros. */
#pragma once

#include "store/objects/snapshot.h"

/* The range must lie within the file. */
int content_read(struct reading *reading, const struct content *content, uint64_t offset,
		 size_t size, void *out, struct error *err);
/* Appends the whole file; ERROR_LIMIT past `limit` bytes. */
int content_read_all(struct reading *reading, const struct content *content, size_t limit,
		     struct buf *out, struct error *err);
/* The first offset from `offset` on that is in data, or in a hole; else the file's size. */
int content_seek(struct reading *reading, const struct content *content, uint64_t offset,
		 bool want_data, uint64_t *out, struct error *err);
