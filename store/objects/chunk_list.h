/*
 * The chunks of a file, as a radix tree. A node of level 0 is a chunk, and one of a higher level is
 * a page of up to 1024 nodes. A zero hash is a hole at any level, so a sparse file or a patch costs
 * only the pages on the way to its data.
 */
#pragma once

#include "store/objects/snapshot.h"

#define CHUNK_LIST_FANOUT 1024

struct chunk_node {
	struct hash hash;
	unsigned level;
	uint64_t first; /* chunk */
	uint64_t size;	/* bytes of the file that it spans */
	uint64_t allocated;
};

uint64_t chunk_count(uint64_t size);
/* The chunks under a full node of `level`. */
uint64_t chunk_span(unsigned level);

struct chunk_node chunk_list_root(const struct content *content);
size_t chunk_node_children(const struct chunk_node *node);
/* The place of a child, as a hole. */
struct chunk_node chunk_node_slot(const struct chunk_node *node, size_t number);

/* A page is its header and then every child in turn. */
void chunk_page_begin(struct buf *out, const struct chunk_node *node);
void chunk_page_add(struct buf *out, const struct chunk_node *child);
/* Whether `page` has the form that `node` calls for, which chunk_page_child relies on. */
bool chunk_page_fits(const struct object *page, const struct chunk_node *node);
struct chunk_node chunk_page_child(const struct object *page, const struct chunk_node *node,
				   size_t number);

/* The object of a node that is no hole: a chunk of the right size, or a page that fits. */
int chunk_node_load(struct reading *reading, const struct chunk_node *node, struct object **out,
		    struct error *err);
/* The node of `level` that holds chunk `index`, or the larger hole that does. */
int chunk_list_find(struct reading *reading, const struct content *content, unsigned level,
		    uint64_t index, struct chunk_node *out, struct error *err);
