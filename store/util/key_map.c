#include "store/util/key_map.h"

#include <search.h>
#include <string.h>

struct pair {
	const void *key;
	size_t size;
	uint64_t value;
};

static int compare_pairs(const void *left, const void *right)
{
	const struct pair *a = left;
	const struct pair *b = right;

	if (a->size != b->size)
		return a->size < b->size ? -1 : 1;
	return memcmp(a->key, b->key, a->size);
}

void key_map_release(struct key_map *map)
{
	tdestroy(map->root, free);
	*map = (struct key_map){ 0 };
}

bool key_map_find(const struct key_map *map, const void *key, size_t size, uint64_t *value)
{
	const struct pair wanted = { .key = key, .size = size };
	struct pair *const *found = tfind(&wanted, &map->root, compare_pairs);

	if (found && value)
		*value = (*found)->value;
	return found != NULL;
}

bool key_map_add(struct key_map *map, const void *key, size_t size, uint64_t value)
{
	if (key_map_find(map, key, size, NULL))
		return false;

	struct pair *pair = xmalloc(sizeof(*pair) + size);

	*pair = (struct pair){ .key = memcpy(pair + 1, key, size), .size = size, .value = value };
	if (!tsearch(pair, &map->root, compare_pairs))
		abort();
	map->count++;
	return true;
}
