#include "store/upkeep/census.h"

#include "store/objects/reach.h"
#include "store/objects/snapshot_private.h"

/* Locators in memory at once. */
#define LOCATOR_BATCH 64

struct census census_new(struct repo *repo)
{
	return (struct census){
		.repo = repo,
		.packs = HASH_TABLE_OF(struct census_pack),
		.records = HASH_TABLE_OF(struct census_record),
		.objects = HASH_TABLE_OF(struct reached),
		.indexes = HASH_TABLE_OF(struct hash),
		.marked = HASH_TABLE_OF(struct hash),
	};
}

void census_release(struct census *census)
{
	hash_table_release(&census->packs);
	hash_table_release(&census->records);
	hash_table_release(&census->objects);
	hash_table_release(&census->indexes);
	hash_table_release(&census->marked);
}

int census_list_packs(struct census *census, struct error *err)
{
	AUTO_FREE struct pack_ref *packs = NULL;
	size_t count = 0;

	TRY(pack_list(census->repo->backend, &packs, &count, err));
	for (size_t i = 0; i < count; i++) {
		const struct hash key = pack_id_widen(&packs[i].id);

		((struct census_pack *)hash_table_put(&census->packs, &key, NULL))->pack = packs[i];
	}
	return 0;
}

struct census_pack *census_pack(const struct census *census, const struct pack_id *id)
{
	const struct hash key = pack_id_widen(id);

	return hash_table_find(&census->packs, &key);
}

struct census_record *census_record(const struct census *census, const struct location *at)
{
	const struct hash key = location_identity(at);

	return hash_table_find(&census->records, &key);
}

bool census_is_live(const struct census *census, const struct hash *hash)
{
	const struct reached *object = hash_table_find(&census->objects, hash);

	return object && object->roles;
}

static void keep_index(struct census *census, const struct index *index)
{
	for (size_t i = 0; i < index->page_count; i++)
		hash_table_put(&census->objects, &index->pages[i].at.hash, NULL);
}

void census_replace_index(struct census *census, const struct index *old, const struct index *new)
{
	for (size_t i = 0; i < old->page_count; i++)
		if (!census_is_live(census, &old->pages[i].at.hash))
			hash_table_remove(&census->objects, &old->pages[i].at.hash);
	keep_index(census, new);
}

static void note_used(void *context, const struct location *at)
{
	struct census_pack *pack = census_pack(context, &at->pack.id);

	if (pack)
		pack->used = true;
}

static void note_record(void *context, const struct location *at)
{
	struct census *census = context;
	const struct hash key = location_identity(at);

	((struct census_record *)hash_table_put(&census->records, &key, NULL))->at = *at;
}

/* Visits the locator's entries, but not those of an index that was read before. */
static int survey(struct census *census, const struct locator *locator, location_fn *visit,
		  struct error *err)
{
	for (size_t i = 0; i < locator->entry_count; i++)
		visit(census, &locator->entries[i]);
	for (size_t i = 0; i < locator->index_count; i++) {
		const struct index *index = &locator->indexes[i];
		const struct hash identity = index_identity(index);
		bool added = false;

		hash_table_put(&census->indexes, &identity, &added);
		if (!added)
			continue;
		keep_index(census, index);
		for (size_t page = 0; page < index->page_count; page++)
			note_used(census, &index->pages[page].at);
		TRY(index_visit(census->repo->objects, index, visit, census, err));
	}
	return 0;
}

static int mark_object(struct reach *reach, const struct hash *hash, enum reach_role role,
		       struct error *err)
{
	(void)err;
	return reach_is_new(reach->context, hash, role) ? 0 : TREE_SKIP;
}

int census_mark(struct census *census, const struct hash *id, struct locator *locator,
		struct error *err)
{
	AUTO(snapshot) struct snapshot *snapshot = snapshot_open_with(census->repo, id, locator);
	struct reading reading = { .snapshot = snapshot };
	RELEASE(reach)
	struct reach reach = { .reading = &reading,
			       .context = &census->objects,
			       .visit = mark_object };

	hash_table_put(&census->marked, id, NULL);
	TRY(reach_snapshot(&reach, err));
	return survey(census, locator, note_record, err);
}

void census_weigh(struct census *census)
{
	for (size_t i = 0; i < census->records.count; i++) {
		const struct census_record *record = hash_table_at(&census->records, i);
		struct census_pack *pack = census_pack(census, &record->at.pack.id);

		if (!census_is_live(census, &record->at.hash)) {
			census->any_dead = true;
		} else if (pack) {
			pack->used = true;
			pack->live_bytes += record->at.length;
		}
	}
}

int census_each_locator(const struct census *census, const struct id_list *ids, bool prefetch,
			locator_visit_fn *visit, void *context, struct error *err)
{
	int result = 0;

	for (size_t first = 0; first < ids->count && result == 0; first += LOCATOR_BATCH) {
		const size_t count = MIN(LOCATOR_BATCH, ids->count - first);
		struct locator *locators[LOCATOR_BATCH];

		TRY(locator_load_many(census->repo, &ids->items[first], count, locators, err));
		for (size_t i = 0; i < count && prefetch; i++)
			if (locators[i])
				readahead_trees(census->repo->objects, locators[i]);
		for (size_t i = 0; i < count; i++) {
			if (result == 0)
				result = visit(context, &ids->items[first + i], locators[i], err);
			locator_put(locators[i]);
		}
	}
	return result;
}

static int find_used_by(void *census, const struct hash *id, struct locator *locator,
			struct error *err)
{
	if (!locator)
		return error_set(err, ERROR_CORRUPT,
				 "%s has gone meanwhile, so no pack was deleted; run `carrel fsck`",
				 locator_key(id).text);
	return survey(census, locator, note_used, err);
}

int census_find_used(struct census *census, struct error *err)
{
	RELEASE(id_list) struct id_list listed = { 0 };
	RELEASE(id_list) struct id_list ids = { 0 };

	for (size_t i = 0; i < census->packs.count; i++)
		((struct census_pack *)hash_table_at(&census->packs, i))->used = false;
	hash_table_release(&census->indexes);
	TRY(locator_list(census->repo, &listed, err));
	/* A listing has no checksum, and a snapshot that it left out would lose its packs. */
	id_list_add(&ids, census->marked.items, census->marked.count);
	for (size_t i = 0; i < listed.count; i++)
		if (!hash_table_find(&census->marked, &listed.items[i]))
			id_list_add(&ids, &listed.items[i], 1);
	return census_each_locator(census, &ids, false, find_used_by, census, err);
}
