#include "store/util/id_list.h"

void id_list_release(struct id_list *list)
{
	free(list->items);
	*list = (struct id_list){ 0 };
}

void id_list_add(struct id_list *list, const struct hash *ids, size_t count)
{
	for (size_t i = 0; i < count; i++)
		*ARRAY_PUSH(list->items, list->count) = ids[i];
}

bool id_list_contains(const struct id_list *list, const struct hash *id)
{
	for (size_t i = 0; i < list->count; i++)
		if (hash_equal(&list->items[i], id))
			return true;
	return false;
}

void id_list_encode(cJSON *object, const char *key, const struct id_list *list)
{
	RELEASE(strvec) struct strvec texts = { 0 };

	for (size_t i = 0; i < list->count; i++)
		strvec_add(&texts, hash_hex(&list->items[i]).text);
	json_add_strings(object, key, &texts);
}

bool id_list_decode(const cJSON *object, const char *key, struct id_list *out)
{
	const cJSON *array = json_get(object, key);
	const cJSON *item;

	if (!cJSON_IsArray(array))
		return false;
	cJSON_ArrayForEach(item, array)
		if (!cJSON_IsString(item) ||
		    !hash_parse(item->valuestring, ARRAY_PUSH(out->items, out->count)))
			return false;
	return true;
}
