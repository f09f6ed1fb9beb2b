/*
 * Reading directories. Entries are in strcmp order, and large directories are paged.
 *
 * An entry's rank is the number of entries, at any depth, that a walk of its directory meets before
 * it. Ranks give every entry of a snapshot a number, and lead back from the number to the entry.
 * Parsed pages are kept in memory, so a repeated call costs a binary search.
 */
#pragma once

#include "store/objects/snapshot.h"

/* ERROR_NOT_FOUND (-ENOENT) if there is no such name. `rank` may be NULL. */
int tree_lookup(struct reading *reading, const struct subtree *dir, const char *name,
		struct meta *out, uint64_t *rank, struct error *err);
/* The same for a relative path; "" is the root. Links are not followed. */
int tree_resolve(struct reading *reading, const char *path, struct meta *out, struct error *err);
/* The child that has rank `wanted` or holds the entry that has it, and the child's own rank. */
int tree_find_rank(struct reading *reading, const struct subtree *dir, uint64_t wanted,
		   struct entry *out, uint64_t *rank, struct error *err);

/* From a visitor: tree_list stops, and the walks do not enter this directory. Negative: fail. */
#define TREE_SKIP 1

typedef int tree_list_fn(void *context, const struct entry *entry, uint64_t rank,
			 struct error *err);
/* Visits the children from number `first` on. */
int tree_list(struct reading *reading, const struct subtree *dir, uint64_t first,
	      tree_list_fn *visit, void *context, struct error *err);

typedef int tree_walk_fn(void *context, const char *path, const struct meta *meta,
			 struct error *err);
/* Visits everything beneath `dir`, each directory before its content. */
int tree_walk(struct reading *reading, const struct subtree *dir, tree_walk_fn *visit,
	      void *context, struct error *err);

/* `before` or `after` is NULL where that side has no such path. */
typedef int tree_compare_fn(void *context, const char *path, const struct meta *before,
			    const struct meta *after, struct error *err);
/*
 * Visits each path whose meta differs between two snapshots, directories before their content, and
 * reads no page that both share.
 */
int tree_compare(struct reading *before, struct reading *after, tree_compare_fn *visit,
		 void *context, struct error *err);
