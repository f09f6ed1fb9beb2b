#include "store/upkeep/stock.h"

#include "store/util/parallel.h"

struct stocktaking {
	struct stock *stock;
	struct pack_ref *packs;
	size_t count;
	progress_fn *progress;
	void *context;
	pthread_mutex_t lock; /* of the stock */
};

struct finding {
	struct stocktaking *taking;
	const struct pack_ref *pack;
};

struct stock stock_new(struct repo *repo)
{
	return (struct stock){
		.repo = repo,
		.packs = HASH_TABLE_OF(struct hash),
		.sound = HASH_TABLE_OF(struct hash),
		.copies = HASH_TABLE_OF(struct location),
	};
}

void stock_release(struct stock *stock)
{
	hash_table_release(&stock->packs);
	hash_table_release(&stock->sound);
	hash_table_release(&stock->copies);
	locator_put(TAKE(stock->locator));
}

bool stock_is_sound(const struct stock *stock, const struct location *at)
{
	const struct hash identity = location_identity(at);

	return hash_table_find(&stock->sound, &identity) != NULL;
}

static void note_record(void *context, const struct record *record, uint32_t offset)
{
	const struct finding *finding = context;
	const struct location at = { record->hash, *finding->pack, offset, record->length };
	const struct hash identity = location_identity(&at);
	struct stock *stock = finding->taking->stock;
	LOCK_SCOPE(&finding->taking->lock);

	hash_table_put(&stock->sound, &identity, NULL);
	*(struct location *)hash_table_put(&stock->copies, &at.hash, NULL) = at;
}

static int read_pack(void *context, size_t number, struct error *err)
{
	struct stocktaking *taking = context;
	struct stock *stock = taking->stock;
	struct finding finding = { taking, &taking->packs[number] };
	const struct pack_range whole = { 0, finding.pack->size };
	RELEASE(buf) struct buf data = { 0 };

	for (int attempt = 0; attempt < PACK_READ_ATTEMPTS; attempt++) {
		const int result =
			pack_read(stock->repo->backend, &finding.pack->id, whole, &data, err);

		if (result < 0)
			return result == -ENOENT ? 0 : result;
		if (pack_scan(stock->repo->objects->codec, data.data, data.size, note_record,
			      &finding))
			break;
	}

	LOCK_SCOPE(&taking->lock);
	stock->bytes += data.size;
	if (taking->progress)
		taking->progress(taking->context, stock->sound.count, stock->bytes);
	return 0;
}

static void make_locator(struct stock *stock)
{
	struct locator *locator = locator_new("", 0);

	if (stock->copies.count) {
		locator->entry_count = stock->copies.count;
		locator->entries = xmemdup(stock->copies.items,
					   locator->entry_count * sizeof(struct location));
		qsort(locator->entries, locator->entry_count, sizeof(struct location),
		      hash_table_order);
	}
	locator_put(stock->locator);
	stock->locator = locator;
}

int stock_update(struct stock *stock, progress_fn *progress, void *context, bool *changed,
		 struct error *err)
{
	AUTO_FREE struct pack_ref *packs = NULL;
	size_t listed = 0;

	TRY(pack_list(stock->repo->backend, &packs, &listed, err));

	struct stocktaking taking = {
		stock, packs, 0, progress, context, PTHREAD_MUTEX_INITIALIZER
	};

	for (size_t i = 0; i < listed; i++) {
		const struct hash key = pack_id_widen(&packs[i].id);
		bool added = false;

		hash_table_put(&stock->packs, &key, &added);
		if (added)
			packs[taking.count++] = packs[i];
	}
	*changed = taking.count || listed != stock->listed;
	stock->listed = listed;
	TRY(parallel_for(taking.count, PARALLEL_PACKS, read_pack, &taking, err));
	if (*changed || !stock->locator)
		make_locator(stock);
	return 0;
}
