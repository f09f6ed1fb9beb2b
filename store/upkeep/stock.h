/* What a store's packs really hold, from reading and checking every record in them. */
#pragma once

#include "store/objects/locator.h"

struct stock {
	struct repo *repo;
	struct hash_table packs;  /* those that were read */
	struct hash_table sound;  /* identities of locations */
	struct hash_table copies; /* of struct location: a sound one for each object */
	struct locator *locator;  /* leads to those copies */
	uint64_t bytes;
	size_t listed; /* packs in the last listing */
};

struct stock stock_new(struct repo *repo);
void stock_release(struct stock *stock);
/* Reads the packs that it has not yet. `*changed` tells whether any came or went. */
int stock_update(struct stock *stock, progress_fn *progress, void *context, bool *changed,
		 struct error *err);
bool stock_is_sound(const struct stock *stock, const struct location *at);
