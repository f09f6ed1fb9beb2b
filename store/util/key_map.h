/* A map from runs of bytes to numbers. It is a balanced tree, so no choice of keys slows it. */
#pragma once

#include "store/util/mem.h"

/* A zeroed struct is empty. */
struct key_map {
	void *root;
	size_t count;
};

void key_map_release(struct key_map *map);
/* `value` may be NULL. */
bool key_map_find(const struct key_map *map, const void *key, size_t size, uint64_t *value);
/* Copies the key. False, with nothing changed, if it is there already. */
bool key_map_add(struct key_map *map, const void *key, size_t size, uint64_t value);
