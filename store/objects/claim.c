#include "store/objects/claim.h"

#include <sys/queue.h>

#include "store/objects/pin_record.h"
#include "store/objects/presence.h"
#include "store/util/text.h"
#include "store/util/ticker.h"

/* A pin is rewritten at each commit, so a full one is left as it is and another is begun. */
#define KEPT_MAX 64
/* Two renewals may fail before the pin expires. */
#define RENEWALS_PER_PIN_TIME 3

struct kept {
	struct hash id;
	int64_t until_ms;
};

/* One pin in the store. */
struct slot {
	struct pin_record record;
	int presence;
	bool failed; /* the last write did */
	struct kept kept[KEPT_MAX];
	size_t kept_count;
	LIST_ENTRY(slot) link;
};

struct claims {
	struct repo *repo;
	pthread_mutex_t lock;
	LIST_HEAD(, slot) idle;
};

struct claim {
	struct claims *claims;
	struct writer_id writer;
	struct id_list parents;
	struct ticker *renewal;
	pthread_mutex_t lock; /* of the rest */
	struct slot *slot;
	struct hash snapshot;
	bool final;
	bool asserted;
	bool lapsed;
};

struct claims *claims_new(struct repo *repo)
{
	struct claims *claims = xcalloc(1, sizeof(*claims));

	claims->repo = repo;
	pthread_mutex_init(&claims->lock, NULL);
	LIST_INIT(&claims->idle);
	return claims;
}

/* Whether the pin has left the store. One that stays is seen as dead on this host. */
static bool slot_free(struct repo *repo, struct slot *slot, bool ask_store)
{
	struct error ignored;
	const bool removed = ask_store && !slot->failed &&
			     pin_record_delete(repo, &slot->record.name, &ignored) == 0;

	presence_end(repo, &slot->record.name, slot->presence, removed);
	pin_record_release(&slot->record);
	free(slot);
	return removed;
}

void claims_free(struct claims *claims)
{
	bool store_answers = true;
	struct slot *slot;

	if (!claims)
		return;
	LIST_FOREACH(slot, &claims->idle, link)
		store_answers = store_answers && !slot->failed;
	for (struct slot *next = LIST_FIRST(&claims->idle); (slot = next);) {
		next = LIST_NEXT(slot, link);
		store_answers = slot_free(claims->repo, slot, store_answers);
	}
	pthread_mutex_destroy(&claims->lock);
	free(claims);
}

/* gc deletes expired pins, so one that is near its end is never written again. */
static struct slot *take_slot(struct claims *claims)
{
	struct repo *repo = claims->repo;
	const int64_t now_ms = backend_now_ms(repo->backend);
	struct slot *slot;
	LOCK_SCOPE(&claims->lock);

	for (struct slot *next = LIST_FIRST(&claims->idle); (slot = next);) {
		const int64_t left_ms = slot->record.expires_ms - now_ms;

		next = LIST_NEXT(slot, link);
		if (left_ms <= 0) {
			LIST_REMOVE(slot, link);
			slot_free(repo, slot, false);
		} else if (left_ms > repo->settings->pin_ms / 2 && slot->kept_count < KEPT_MAX) {
			LIST_REMOVE(slot, link);
			return slot;
		}
	}
	slot = xcalloc(1, sizeof(*slot));
	slot->record.name = random_id();
	slot->presence = presence_begin(repo, &slot->record.name);
	return slot;
}

/* Writes the slot's pin, with `claim` as its writer unless that is NULL. */
static int save_slot(struct repo *repo, struct slot *slot, const struct claim *claim,
		     struct error *err)
{
	struct pin_record *record = &slot->record;
	const int64_t now_ms = backend_now_ms(repo->backend);

	id_list_release(&record->snapshots);
	id_list_release(&record->parents);
	for (size_t i = 0; i < slot->kept_count; i++)
		if (slot->kept[i].until_ms > now_ms)
			id_list_add(&record->snapshots, &slot->kept[i].id, 1);
	record->writing = claim != NULL;
	if (claim) {
		record->writer = claim->writer;
		record->commits = claim->final ? claim->snapshot : (struct hash){ 0 };
		id_list_add(&record->parents, claim->parents.items, claim->parents.count);
		id_list_add(&record->snapshots, &claim->snapshot, !hash_is_zero(&claim->snapshot));
	}

	const int result = pin_record_save(repo, record, err);

	slot->failed = result < 0;
	return result;
}

/* The lock is held. */
static int save(struct claim *claim, struct error *err)
{
	struct repo *repo = claim->claims->repo;

	if (!claim->slot)
		claim->slot = take_slot(claim->claims);

	const int64_t expired_ms = claim->slot->record.expires_ms;

	if (!claim->lapsed) {
		TRY(save_slot(repo, claim->slot, claim, err));
		claim->lapsed = claim->asserted && backend_now_ms(repo->backend) >= expired_ms;
	}
	if (claim->lapsed)
		return error_set(err, ERROR_TIMED_OUT,
				 "the store heard nothing from this writer for %s, so gc may have "
				 "removed its data; try again",
				 text_duration(repo->settings->pin_ms).text);
	claim->asserted = true;
	ticker_start(claim->renewal);
	return 0;
}

static bool renew(void *context)
{
	struct claim *claim = context;
	struct error ignored;
	LOCK_SCOPE(&claim->lock);

	save(claim, &ignored);
	return !claim->lapsed;
}

struct claim *claim_new(struct claims *claims, const struct writer_id *writer,
			const struct hash *parents, size_t parent_count)
{
	struct claim *claim = xcalloc(1, sizeof(*claim));

	claim->claims = claims;
	claim->writer = *writer;
	id_list_add(&claim->parents, parents, parent_count);
	claim->renewal =
		ticker_new(claims->repo->settings->pin_ms / RENEWALS_PER_PIN_TIME, renew, claim);
	pthread_mutex_init(&claim->lock, NULL);
	return claim;
}

int claim_assert(struct claim *claim, struct error *err)
{
	struct repo *repo = claim->claims->repo;
	LOCK_SCOPE(&claim->lock);

	if (claim->asserted && !claim->lapsed &&
	    claim->slot->record.expires_ms - backend_now_ms(repo->backend) >
		    repo->settings->pin_ms / RENEWALS_PER_PIN_TIME)
		return 0;
	return save(claim, err);
}

bool claim_is_asserted(struct claim *claim)
{
	LOCK_SCOPE(&claim->lock);

	return claim->asserted;
}

int claim_snapshot(struct claim *claim, const struct hash *id, bool final, struct error *err)
{
	LOCK_SCOPE(&claim->lock);

	claim->snapshot = *id;
	claim->final = final;
	return save(claim, err);
}

static void return_slot(const struct claim *claim, bool published, bool store_failed)
{
	struct claims *claims = claim->claims;
	struct slot *slot = claim->slot;
	struct error ignored;

	slot->failed = slot->failed || store_failed;
	if (published)
		slot->kept[slot->kept_count++] = (struct kept){
			claim->snapshot,
			backend_now_ms(claims->repo->backend) + claims->repo->settings->pin_ms,
		};
	if (!slot->kept_count) {
		slot_free(claims->repo, slot, true);
		return;
	}
	if (!slot->failed && !(published && claim->final))
		save_slot(claims->repo, slot, NULL, &ignored);

	LOCK_SCOPE(&claims->lock);
	LIST_INSERT_HEAD(&claims->idle, slot, link);
}

void claim_end(struct claim *claim, bool published, bool store_failed)
{
	if (!claim)
		return;
	ticker_free(claim->renewal);
	if (claim->slot)
		return_slot(claim, published, store_failed);
	pthread_mutex_destroy(&claim->lock);
	id_list_release(&claim->parents);
	free(claim);
}
