/*
 * modules/ for a read-only mount. It shows a checkpoint, from a table of its own, or else follows
 * the journal of this home's writer, so that it is live without costing the writer anything.
 *
 * The tables number their inodes differently. Each has an epoch in its node ids, so that an id from
 * one is stale in the other.
 */
#pragma once

#include "fs/modules/modules.h"

struct watch;

struct watch_options {
	const char *session;
	const char *table_dir;
	const struct hash *pinned; /* the only snapshot to show, or NULL for the present */
	bool resumed;		   /* it then shows the pinned snapshot that it showed before */
	pthread_mutex_t *lock;
	struct shelf *shelf;
};

int watch_open(struct repo *repo, const struct watch_options *options, struct watch **out,
	       struct error *err);
void watch_close(struct watch *watch);

/* The snapshot that it is pinned to, or zero. */
struct hash watch_pinned(const struct watch *watch);

/* Takes in the session's newest checkpoint and settings. Called without the lock, one at a time. */
int watch_adopt(struct watch *watch, const struct session *record, struct error *err);

/* Under the lock: modules/ as it is now, and the epoch bits of its node ids. */
struct modules *watch_current(struct watch *watch, uint64_t *epoch);
/*
 * Under the lock: whether the writer has moved on, and so may have freed bytes that were just read.
 */
bool watch_outrun(struct watch *watch);
