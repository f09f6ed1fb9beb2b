/*
 * A table of fixed-size items that each begin with their key, a `struct hash`. The items lie in one
 * array, so adding or removing one moves others. Not thread-safe.
 */
#pragma once

#include "store/util/hash.h"

struct hash_table {
	void *items;
	size_t count;
	size_t item_size;
	uint32_t *slots; /* an item's number plus one, or 0 */
	size_t slot_count;
	uint64_t seed;
};

#define HASH_TABLE_OF(type) ((struct hash_table){ .item_size = sizeof(type) })

/* Leaves the table empty and ready for use. */
void hash_table_release(struct hash_table *table);
/* Item `number`, below `count`. */
void *hash_table_at(const struct hash_table *table, size_t number);
/* NULL if there is none. */
void *hash_table_find(const struct hash_table *table, const struct hash *key);
/* Finds the item, or adds one that is zero but for its key. `added` may be NULL. */
void *hash_table_put(struct hash_table *table, const struct hash *key, bool *added);
void hash_table_remove(struct hash_table *table, const struct hash *key);
/* Hands the `count` items to the caller, sorted by key, and leaves the table empty. */
void *hash_table_take_sorted(struct hash_table *table, size_t *count);

/* For qsort and bsearch on such items. */
int hash_table_order(const void *a, const void *b);
