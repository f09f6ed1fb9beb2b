#include "store/util/hash_table.h"

#include <string.h>

#define FIRST_SLOT_COUNT 64

void *hash_table_at(const struct hash_table *table, size_t number)
{
	return (char *)table->items + number * table->item_size;
}

/* Keys can be chosen by whoever writes the files, so the slot depends on a secret as well. */
static size_t home_slot(const struct hash_table *table, const struct hash *key)
{
	uint64_t words[HASH_SIZE / sizeof(uint64_t)];
	uint64_t mixed = table->seed;

	memcpy(words, key, sizeof(words));
	for (size_t i = 0; i < ARRAY_SIZE(words); i++) {
		mixed = (mixed ^ words[i]) * UINT64_C(0x9e3779b97f4a7c15);
		mixed ^= mixed >> 32;
	}
	return (size_t)mixed & (table->slot_count - 1);
}

/* The slot that holds `key`, or the free one where it would go. */
static size_t find_slot(const struct hash_table *table, const struct hash *key)
{
	size_t slot = home_slot(table, key);

	while (table->slots[slot] && !hash_equal(hash_table_at(table, table->slots[slot] - 1), key))
		slot = (slot + 1) & (table->slot_count - 1);
	return slot;
}

static void grow(struct hash_table *table)
{
	if (!table->slot_count)
		random_fill(&table->seed, sizeof(table->seed));
	table->slot_count = MAX(FIRST_SLOT_COUNT, 2 * table->slot_count);
	table->items = xreallocarray(table->items, table->slot_count / 2, table->item_size);
	free(table->slots);
	table->slots = xcalloc(table->slot_count, sizeof(*table->slots));
	for (size_t i = 0; i < table->count; i++)
		table->slots[find_slot(table, hash_table_at(table, i))] = (uint32_t)i + 1;
}

void hash_table_release(struct hash_table *table)
{
	free(table->items);
	free(table->slots);
	*table = (struct hash_table){ .item_size = table->item_size };
}

void *hash_table_find(const struct hash_table *table, const struct hash *key)
{
	const uint32_t found = table->count ? table->slots[find_slot(table, key)] : 0;

	return found ? hash_table_at(table, found - 1) : NULL;
}

void *hash_table_put(struct hash_table *table, const struct hash *key, bool *added)
{
	if (table->count >= table->slot_count / 2)
		grow(table);

	uint32_t *slot = &table->slots[find_slot(table, key)];

	if (added)
		*added = !*slot;
	if (!*slot) {
		void *item = hash_table_at(table, table->count);

		memset(item, 0, table->item_size);
		memcpy(item, key, sizeof(*key));
		*slot = (uint32_t)++table->count;
	}
	return hash_table_at(table, *slot - 1);
}

/* Frees a slot, and moves up the later ones that probing would no longer reach. */
static void close_gap(struct hash_table *table, size_t gap)
{
	const size_t mask = table->slot_count - 1;

	for (size_t slot = (gap + 1) & mask; table->slots[slot]; slot = (slot + 1) & mask) {
		const size_t home = home_slot(table, hash_table_at(table, table->slots[slot] - 1));

		if (((slot + table->slot_count - home) & mask) >=
		    ((slot + table->slot_count - gap) & mask)) {
			table->slots[gap] = table->slots[slot];
			gap = slot;
		}
	}
	table->slots[gap] = 0;
}

void hash_table_remove(struct hash_table *table, const struct hash *key)
{
	if (!table->count)
		return;

	const size_t slot = find_slot(table, key);
	const uint32_t found = table->slots[slot];

	if (!found)
		return;
	close_gap(table, slot);
	if (found != table->count) {
		const void *last = hash_table_at(table, table->count - 1);

		table->slots[find_slot(table, last)] = found;
		memcpy(hash_table_at(table, found - 1), last, table->item_size);
	}
	table->count--;
}

void *hash_table_take_sorted(struct hash_table *table, size_t *count)
{
	void *items = TAKE(table->items);

	*count = table->count;
	if (items)
		qsort(items, table->count, table->item_size, hash_table_order);
	hash_table_release(table);
	return items;
}

int hash_table_order(const void *a, const void *b)
{
	return memcmp(a, b, HASH_SIZE);
}
