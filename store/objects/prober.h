/*
 * Asking a locator whether it lists an object, possibly millions of times. An index too large for
 * memory would be read over and over, so after many questions its hashes are loaded once.
 */
#pragma once

#include "store/objects/locator.h"

/* Zeroed but for the locator, which it owns. */
struct prober {
	struct locator *locator;
	uint64_t questions;
	struct id_list hashes[LOCATOR_INDEXES_MAX];
};

void prober_release(struct prober *prober);
/* Fails as index_find does. */
int prober_has(struct objects *objects, struct prober *prober, const struct hash *hash, bool *found,
	       struct error *err);
