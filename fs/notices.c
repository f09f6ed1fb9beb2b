#include "fs/notices.h"

void notices_add_entry(struct notices *notices, uint64_t dir, const char *name)
{
	*ARRAY_PUSH(notices->items, notices->count) =
		(struct notice){ .kind = NOTICE_ENTRY, .node = dir, .name = xstrdup(name) };
}

void notices_add_node(struct notices *notices, uint64_t node)
{
	*ARRAY_PUSH(notices->items, notices->count) =
		(struct notice){ .kind = NOTICE_NODE, .node = node };
}

void notices_copy(struct notices *out, const struct notices *notices)
{
	for (size_t i = 0; i < notices->count; i++) {
		struct notice *copy = ARRAY_PUSH(out->items, out->count);

		*copy = notices->items[i];
		copy->name = xstrdup(copy->name);
	}
}

void notices_release(struct notices *notices)
{
	for (size_t i = 0; i < notices->count; i++)
		free(notices->items[i].name);
	free(notices->items);
	*notices = (struct notices){ 0 };
}
