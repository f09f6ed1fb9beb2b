#include "fs/shelf.h"

/* An open snapshot keeps its locator, and a session makes a new snapshot at every checkpoint. */
#define IDLE_SNAPSHOTS_MAX 32

struct shelved {
	struct snapshot *snapshot;
	unsigned readers;
	uint64_t last_use;
};

struct shelf {
	struct repo *repo;
	pthread_mutex_t lock;
	struct shelved *items;
	size_t count;
	uint64_t uses;
};

struct shelf *shelf_new(struct repo *repo)
{
	struct shelf *shelf = xcalloc(1, sizeof(*shelf));

	shelf->repo = repo;
	pthread_mutex_init(&shelf->lock, NULL);
	return shelf;
}

void shelf_free(struct shelf *shelf)
{
	if (!shelf)
		return;
	for (size_t i = 0; i < shelf->count; i++)
		snapshot_close(shelf->items[i].snapshot);
	free(shelf->items);
	free(shelf);
}

/* The place for one more snapshot. `evicted` gets the one that had it, for the caller to close. */
static struct shelved *make_room(struct shelf *shelf, struct snapshot **evicted)
{
	struct shelved *oldest = NULL;
	size_t idle = 0;

	for (size_t i = 0; i < shelf->count; i++) {
		struct shelved *item = &shelf->items[i];

		if (item->readers)
			continue;
		idle++;
		if (!oldest || item->last_use < oldest->last_use)
			oldest = item;
	}
	if (idle < IDLE_SNAPSHOTS_MAX)
		return ARRAY_PUSH(shelf->items, shelf->count);
	*evicted = oldest->snapshot;
	return oldest;
}

static struct snapshot *take(struct shelf *shelf, const struct hash *id)
{
	AUTO(snapshot) struct snapshot *evicted = NULL;
	struct shelved *item = NULL;
	LOCK_SCOPE(&shelf->lock);

	for (size_t i = 0; i < shelf->count && !item; i++)
		if (hash_equal(snapshot_id(shelf->items[i].snapshot), id))
			item = &shelf->items[i];
	if (!item) {
		item = make_room(shelf, &evicted);
		item->snapshot = snapshot_open(shelf->repo, id);
	}
	item->readers++;
	item->last_use = ++shelf->uses;
	return item->snapshot;
}

static void put_back(struct access *access)
{
	struct shelf *shelf = access->shelf;
	const struct snapshot *snapshot = TAKE(access->reading.snapshot);

	if (!snapshot)
		return;
	LOCK_SCOPE(&shelf->lock);
	for (size_t i = 0; i < shelf->count; i++)
		if (shelf->items[i].snapshot == snapshot)
			shelf->items[i].readers--;
}

void access_release(struct access *access)
{
	for (size_t i = 0; i < MIN(access->fetches, ACCESS_KEPT_OBJECTS); i++)
		object_put(TAKE(access->kept[i]));
	put_back(access);
}

struct reading *access_snapshot(struct access *access, const struct hash *id)
{
	struct reading *reading = &access->reading;

	if (!reading->snapshot || !hash_equal(snapshot_id(reading->snapshot), id)) {
		put_back(access);
		reading->snapshot = take(access->shelf, id);
	}
	return reading;
}

int access_fetch(struct access *access)
{
	struct reading waiting = { .snapshot = access->reading.snapshot };
	struct object **kept = &access->kept[access->fetches++ % ACCESS_KEPT_OBJECTS];

	object_put(TAKE(*kept));
	return object_get(&waiting, &access->reading.missing, kept, access->err);
}

int access_run(struct shelf *shelf, pthread_mutex_t *lock, access_step_fn *step, void *context,
	       struct error *err)
{
	RELEASE(access)
	struct access access = {
		.shelf = shelf,
		.reading.cached_only = true,
		.err = err,
	};

	for (;;) {
		pthread_mutex_lock(lock);
		const int result = step(context, &access);
		pthread_mutex_unlock(lock);

		if (result != -EWOULDBLOCK)
			return result;
		TRY(access_fetch(&access));
	}
}
