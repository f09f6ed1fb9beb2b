/* Visiting every object that an entry refers to, with all that lies beneath it. */
#pragma once

#include "store/objects/tree.h"
#include "store/util/hash_table.h"

/* The same bytes can serve as more than one of these. */
enum reach_role {
	REACH_DATA = 1 << 0, /* a chunk or a set of xattrs, which refers to nothing */
	REACH_LIST = 1 << 1,
	REACH_DIRECTORY = 1 << 2,
};

/* An item of a hash_table, for a walk that is to meet nothing twice. */
struct reached {
	struct hash hash;
	unsigned roles;
};

/* Notes the object in such a table. False if it was there in this role already. */
bool reach_is_new(struct hash_table *table, const struct hash *hash, enum reach_role role);

struct reach {
	struct reading *reading;
	void *context;
	/* Pages are read after this, unless it says TREE_SKIP. Data is never read. */
	int (*visit)(struct reach *reach, const struct hash *hash, enum reach_role role,
		     struct error *err);
	/* For a page that is ERROR_CORRUPT: the walk goes on past it. NULL: the walk fails. */
	void (*damaged)(struct reach *reach, const struct hash *hash, enum reach_role role);
	/* After a page and all beneath it. May be NULL. */
	void (*leave)(struct reach *reach, const struct hash *hash, enum reach_role role);
	struct buf path; /* of the entry at hand, from where the walk began */
	unsigned depth;	 /* in directories; it bounds the recursion */
};

void reach_release(struct reach *reach);
int reach_entry(struct reach *reach, const struct meta *meta, struct error *err);
/* The snapshot's root object, as data, and then its top directory. */
int reach_snapshot(struct reach *reach, struct error *err);
