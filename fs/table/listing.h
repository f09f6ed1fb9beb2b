/* A stored directory, read whole, to be held against another. */
#pragma once

#include "store/objects/tree.h"

struct listed {
	char *name;
	struct meta meta;
	uint64_t rank;
	bool seen; /* for the caller */
};

/* A zeroed struct is empty. The entries are sorted by name. */
struct listing {
	struct listed *entries;
	size_t count;
};

/* The caller releases `out` even after a failure. */
int listing_read(struct reading *reading, const struct subtree *dir, struct listing *out,
		 struct error *err);
void listing_release(struct listing *listing);
struct listed *listing_find(const struct listing *listing, const char *name);
