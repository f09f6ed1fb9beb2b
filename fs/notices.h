/* A list of things that the kernel has cached and must forget. */
#pragma once

#include "store/util/mem.h"

enum notice_kind {
	NOTICE_ENTRY, /* `name` in the directory `node`, present or absent */
	NOTICE_NODE,  /* its attributes and pages, or its listing; dirty pages are written first */
};

struct notice {
	enum notice_kind kind;
	uint64_t node;
	char *name;
};

/* A zeroed struct is empty. */
struct notices {
	struct notice *items;
	size_t count;
};

void notices_add_entry(struct notices *notices, uint64_t dir, const char *name);
void notices_add_node(struct notices *notices, uint64_t node);
void notices_copy(struct notices *out, const struct notices *notices);
void notices_release(struct notices *notices);
