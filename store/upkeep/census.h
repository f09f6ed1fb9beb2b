/* What gc knows of a store: which objects are live, and where the kept locators say they are. */
#pragma once

#include "store/objects/locator.h"
#include "store/util/id_list.h"

struct census_pack {
	struct hash key; /* pack_id_widen */
	struct pack_ref pack;
	bool in_progress; /* its writer is still running */
	bool used;	  /* a locator leads to it, or to a live object in it */
	uint64_t live_bytes;
	struct pack_ref copy; /* without the dead records; its size is 0 if there is none */
};

struct census_record {
	struct hash key;
	struct location at;
	uint32_t copy_offset;
};

struct census {
	struct repo *repo;
	struct hash_table packs;   /* of struct census_pack */
	struct hash_table records; /* of struct census_record */
	struct hash_table objects; /* the live ones, and the pages of indexes */
	struct hash_table indexes; /* identities of those that were read */
	struct hash_table marked;  /* snapshots */
	bool any_dead;		   /* among the records */
};

struct census census_new(struct repo *repo);
void census_release(struct census *census);
/* Lists the store's packs. */
int census_list_packs(struct census *census, struct error *err);
/* Walks a snapshot and reads its indexes. */
int census_mark(struct census *census, const struct hash *id, struct locator *locator,
		struct error *err);
/* Sums up the packs, after the last mark. */
void census_weigh(struct census *census);

bool census_is_live(const struct census *census, const struct hash *hash);
/* Counts the pages of `new`, and no longer those of `old`, among what the cache is to keep. */
void census_replace_index(struct census *census, const struct index *old, const struct index *new);
/* NULL for one that was not listed. */
struct census_pack *census_pack(const struct census *census, const struct pack_id *id);
struct census_record *census_record(const struct census *census, const struct location *at);

/* `locator` is NULL if the store lacks it. */
typedef int locator_visit_fn(void *context, const struct hash *id, struct locator *locator,
			     struct error *err);
/* Loads locators in parallel, and visits them in turn. With `prefetch` their trees come too. */
int census_each_locator(const struct census *census, const struct id_list *ids, bool prefetch,
			locator_visit_fn *visit, void *context, struct error *err);
/*
 * Sets `used` for exactly the packs to which any locator now in the store leads. The gc lock is
 * held, so a marked or listed one that is missing is ERROR_CORRUPT.
 */
int census_find_used(struct census *census, struct error *err);
