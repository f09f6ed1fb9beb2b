/*
 * The pages of a directory. A page of level 0 holds entries. A higher one holds, for each page
 * under it, the first name and the totals, so that a name, a position and a rank are each found by
 * a binary search at every level.
 */
#pragma once

#include "store/objects/snapshot.h"

#define TREE_PAGE_TAG 'D'
/* With the longest names and metas, a page still fits an object. */
#define TREE_PAGE_ITEMS_MAX 512
/* Every page but the last of its level has at least this many, which bounds the levels. */
#define TREE_PAGE_ITEMS_MIN 32
#define TREE_LEVELS_MAX 8

struct tree_item {
	uint32_t position; /* children in the page before this item */
	uint32_t rank;	   /* entries, at any depth, likewise */
	uint32_t name;	   /* its offset in the page; the value follows the name */
	uint8_t name_length;
};

/* The parsed form. */
struct tree_table {
	unsigned level;
	struct subtree totals;
	size_t count;
	struct tree_item items[];
};

struct tree_page {
	struct object *object;
	const struct tree_table *table;
};

/* NULL if it is malformed. The caller frees it. */
struct tree_table *tree_table_parse(const void *data, size_t size);

void tree_page_release(struct tree_page *page);
/* These fail with ERROR_CORRUPT unless the page agrees with all that is claimed of it. */
int tree_page_load_top(struct reading *reading, const struct subtree *dir, struct tree_page *out,
		       struct error *err);
int tree_page_load_child(struct reading *reading, const struct tree_page *parent, size_t item,
			 struct tree_page *out, struct error *err);

/* As strcmp of the item's name and `name`. */
int tree_page_compare(const struct tree_page *page, size_t item, const void *name, size_t length);
void tree_page_name(const struct tree_page *page, size_t item, char out[NAME_MAX + 1]);
/* For level 0, and for the others. */
void tree_page_meta(const struct tree_page *page, size_t item, struct meta *out);
struct subtree tree_page_subtree(const struct tree_page *page, size_t item);
