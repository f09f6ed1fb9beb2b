#include "store/objects/prober.h"

/* Up to 12 MiB of pages stay in memory as they are. */
#define RESIDENT_PAGES_MAX 200

void prober_release(struct prober *prober)
{
	for (size_t i = 0; i < LOCATOR_INDEXES_MAX; i++)
		id_list_release(&prober->hashes[i]);
	locator_put(prober->locator);
	*prober = (struct prober){ 0 };
}

static void note_hash(void *hashes, const struct location *location)
{
	id_list_add(hashes, &location->hash, 1);
}

static int ask_index(struct objects *objects, struct prober *prober, size_t number,
		     const struct hash *hash, bool *found, struct error *err)
{
	const struct index *index = &prober->locator->indexes[number];
	struct id_list *hashes = &prober->hashes[number];
	struct location at;

	if (index->page_count <= RESIDENT_PAGES_MAX || prober->questions <= index->page_count)
		return index_find(objects, index, hash, &at, found, err);
	if (hashes->count != index->entries) {
		id_list_release(hashes);
		TRY(index_visit(objects, index, note_hash, hashes, err));
	}
	*found = bsearch(hash, hashes->items, hashes->count, sizeof(*hash), hash_table_order) !=
		 NULL;
	return 0;
}

int prober_has(struct objects *objects, struct prober *prober, const struct hash *hash, bool *found,
	       struct error *err)
{
	prober->questions++;
	*found = locator_own_entry(prober->locator, hash) != NULL;
	for (size_t i = 0; i < prober->locator->index_count && !*found; i++)
		TRY(ask_index(objects, prober, i, hash, found, err));
	return 0;
}
