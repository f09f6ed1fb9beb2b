/*
 * A list of snapshot ids or other hashes, and its form as a JSON array. A zeroed struct is empty.
 */
#pragma once

#include "store/util/json.h"

struct id_list {
	struct hash *items;
	size_t count;
};

void id_list_release(struct id_list *list);
void id_list_add(struct id_list *list, const struct hash *ids, size_t count);
bool id_list_contains(const struct id_list *list, const struct hash *id);
void id_list_encode(cJSON *object, const char *key, const struct id_list *list);
/* Appends the member's ids. False unless it is an array of nothing else. */
bool id_list_decode(const cJSON *object, const char *key, struct id_list *out);
