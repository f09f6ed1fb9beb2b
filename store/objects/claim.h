/*
 * A claim is the pin of a writer. From before the writer first reads a locator or stores a pack, it
 * tells gc to spare the writer's packs and parents, and is renewed in the background. After the
 * commit the same pin keeps the snapshot, and the repo's next writer takes it over.
 */
#pragma once

#include "store/objects/pack.h"
#include "store/repo.h"

/* The pins that a repo's writers have left. Thread-safe. */
struct claims;

struct claims *claims_new(struct repo *repo);
/* Removes them from the store if it can. */
void claims_free(struct claims *claims);

struct claim;

/* Writes nothing yet. */
struct claim *claim_new(struct claims *claims, const struct writer_id *writer,
			const struct hash *parents, size_t parent_count);
/* Makes sure that it holds, and has held since the first call. */
int claim_assert(struct claim *claim, struct error *err);
bool claim_is_asserted(struct claim *claim);
/* Keeps snapshot `id` too. With `final`, the writer counts as done once `id` has a locator. */
int claim_snapshot(struct claim *claim, const struct hash *id, bool final, struct error *err);
/* `published` says that the snapshot has its locator. `store_failed` spares a further request. */
void claim_end(struct claim *claim, bool published, bool store_failed);
