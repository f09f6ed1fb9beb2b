/*
 * A locator says where the objects of one snapshot are: a short list of its own, on top of indexes
 * that it shares with its relatives. It holds the snapshot's root object too. A writer publishes a
 * snapshot by creating its locator; gc and fsck replace it when objects move.
 */
#pragma once

#include "store/objects/index.h"
#include "store/util/hash_table.h"
#include "store/util/id_list.h"

#define LOCATOR_INDEXES_MAX 16
#define LOCATOR_TREE_PACKS_MAX 32

/* Counted, and not changed once it is shared. */
struct locator {
	atomic_uint references;
	struct hash checksum; /* of the stored form that it came from */
	struct buf root;
	struct location *entries; /* sorted by hash, and searched first */
	size_t entry_count;
	struct index indexes[LOCATOR_INDEXES_MAX]; /* searched in order */
	size_t index_count;
	struct pack_ref tree_packs[LOCATOR_TREE_PACKS_MAX]; /* to prefetch, the newest first */
	size_t tree_pack_count;
};

struct locator *locator_new(const void *root, size_t size);
struct locator *locator_share(struct locator *locator);
void locator_put(struct locator *locator);
DEFINE_AUTO(locator, locator_put)

void locator_encode(struct buf *out, const struct locator *locator);
/* ERROR_CORRUPT or ERROR_NEWER_FORMAT. */
int locator_decode(const struct hash *id, const void *data, size_t size, struct locator **out,
		   struct error *err);

struct locator_key {
	char text[sizeof("locators/") + HASH_HEX_LENGTH];
};

struct locator_key locator_key(const struct hash *id);
/* ERROR_NOT_FOUND if the store has no such snapshot. */
int locator_load(struct repo *repo, const struct hash *id, struct locator **out, struct error *err);
/* Loads in parallel. `out[i]` is NULL for one that the store lacks, and all are after a failure. */
int locator_load_many(struct repo *repo, const struct hash *ids, size_t count, struct locator **out,
		      struct error *err);
/* Unless `replace`, ERROR_CONFLICT if there is one. */
int locator_save(struct repo *repo, const struct locator *locator, bool replace, struct error *err);
/* Asks the store. */
int locator_exists(struct repo *repo, const struct hash *id, bool *out, struct error *err);
/* Appends the id of every snapshot in the store. */
int locator_list(struct repo *repo, struct id_list *ids, struct error *err);

/* NULL unless the object is in the locator's own list. */
const struct location *locator_own_entry(const struct locator *locator, const struct hash *hash);
/* Fails as index_find does. */
int locator_find(struct objects *objects, const struct locator *locator, const struct hash *hash,
		 struct location *out, bool *found, struct error *err);
/*
 * Makes the new `locator` find what `parents` do, and the locations in `own`, which it empties.
 * Indexes are merged when they are of a like size, so that an entry is rewritten only a logarithmic
 * number of times.
 */
int locator_fill(struct objects *objects, struct packer *packer, struct locator *locator,
		 struct hash_table *own, struct locator *const *parents, size_t parent_count,
		 struct error *err);
