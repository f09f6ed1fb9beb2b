/*
 * A desk: one session's modules/, open for writing by the one process that holds its owner's lock.
 * It keeps the table, the policy and the session record in step. Its functions may come from any
 * thread, are called without `lock`, and may wait for the store.
 */
#pragma once

#include "fs/modules/modules.h"
#include "store/objects/pin.h"

/* The mount that shows a desk. */
struct desk_mount {
	void *context;
	/* Returns when the kernel has done it. */
	void (*invalidate)(void *context, const struct notices *notices);
	/* Runs the requests that were held. */
	void (*resume)(void *context);
	/* Shows the read-only side of a record. Calls come one at a time, in order. */
	int (*publish)(void *context, const struct session *record, struct error *err);
};

struct desk {
	struct repo *repo;
	char *name;
	struct shelf *shelf;
	const struct desk_mount *mount; /* NULL in a command; only a mounted desk keeps the lease */

	pthread_mutex_t operation; /* held through a checkpoint, a restore or a change of turn */
	struct hash last_capture;  /* it may have chunks that no checkpoint has yet */
	char *fork;		   /* the session that took the work when the lease was lost */
	struct session *unshown;   /* written, and waiting for save_conclude */

	pthread_mutex_t pinning;
	struct pin *pin; /* of the snapshots that deleted, open files read from */

	pthread_mutex_t adopting; /* taken after `operation`; covers `record` */
	struct session *record;

	pthread_mutex_t *lock; /* the table's, taken last; covers the rest */
	struct modules modules;
	struct globs *local;
	uint64_t revision; /* of the record that the policy came from */
	bool fenced;	   /* the lease is lost */
};

struct desk_options {
	const char *session;
	pthread_mutex_t *lock;
	struct shelf *shelf;
	const struct desk_mount *mount;
	bool force; /* take the lease from another host */
	/* For a new worker of a live mount, which asks the store nothing: the last record shown. */
	const struct session *resumed;
};

/* Work that rests on a checkpoint which another host has since left behind is kept as a fork. */
int desk_open(struct repo *repo, const struct desk_options *options, struct desk **out,
	      struct error *err);
/* Saves nothing to the store: see save_finish. */
void desk_close(struct desk *desk);
DEFINE_AUTO(desk, desk_close)

/* Reads the record, renewing the lease if `renew`, and shows it. */
int desk_refresh(struct desk *desk, bool renew, struct error *err);

/* The rest is for the other files of this directory. */

/* In a session_update: fails unless this desk may publish, and renews or ends its lease. */
int desk_claim(struct desk *desk, struct session *session, bool last, struct error *err);
/* Applies a record's rules to modules/, and shows its read-only side. desk_show frees it. */
int desk_enforce(struct desk *desk, const struct session *record, struct error *err);
int desk_show(struct desk *desk, struct session *record, struct error *err);
/* Both, for a desk that is not held. */
int desk_adopt(struct desk *desk, struct session *record, struct error *err);
/* Under the lock: with other --local patterns, what was left out may belong in a checkpoint. */
void desk_note_local_patterns(struct table *table, const struct session *record);
/* After ERROR_LEASE_LOST: refuses all further changes, and keeps the unsaved ones as a fork. */
int desk_fence(struct desk *desk, struct error *err);

/* Makes the table show the base of `lineage`. */
int desk_graft(struct desk *desk, const struct lineage *lineage, bool live, struct error *err);
/* Keeps from gc what files without a name still read from the store. */
int desk_pin_orphans(struct desk *desk, struct error *err);
/* Has the kernel write out the dirty pages of shared mappings. */
void desk_flush(struct desk *desk);
/* Stops changes, and lets them go on. Letting go also invalidates what has become stale. */
void desk_hold(struct desk *desk);
void desk_let_go(struct desk *desk);

/* Gives the message to a failure of the table that has none. */
int desk_explain(const struct desk *desk, int result, struct error *err);
