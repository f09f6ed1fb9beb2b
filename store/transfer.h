/*
 * Objects that exist for the sake of a URL: downloads/ holds copies to fetch, and uploads/ what
 * clients sent. A key says whose the object is and when it expires, and a URL is derived from its
 * key. So the store is the cache of URLs, for every host, and an object takes its URL with it.
 */
#pragma once

#include "store/records/session.h"

struct transfer_swept {
	uint64_t objects;
	uint64_t bytes;
};

/* Deletes what has expired, or with `dry_run` only counts it. */
int transfer_sweep(struct repo *repo, bool dry_run, struct transfer_swept *out, struct error *err);
/* Deletes all downloads and uploads of a session. */
int transfer_drop_session(struct repo *repo, const struct session *session, struct error *err);
/* Deletes the downloads of the session's attachment called `name`. */
int transfer_drop_attachment(struct repo *repo, const struct session *session, const char *name,
			     struct error *err);
