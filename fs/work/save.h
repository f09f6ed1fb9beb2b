/*
 * Putting a desk's work in the store: checkpoints, and the two ends of a turn. The caller holds the
 * desk's `operation`. See work.h for what each does.
 */
#pragma once

#include "fs/client/work.h"
#include "fs/work/desk.h"

int save_checkpoint(struct desk *desk, enum checkpoint_cause cause, const char *label,
		    struct work_saved *out, struct error *err);
int save_capture(struct desk *desk, struct hash *id, struct error *err);
int save_begin_turn(struct desk *desk, const struct turn_rules *rules, cJSON **record,
		    struct error *err);
int save_end_turn(struct desk *desk, uint64_t number, struct work_turn_ended *out,
		  struct error *err);
/*
 * Follows any of the above and save_foreign, with their result, once the desk is no longer held: it
 * waits for the kernel. Shows the new record, or after a lost lease keeps the work as a fork.
 */
int save_conclude(struct desk *desk, int result, struct error *err);

/* Saves what an earlier mount could not, before anything else uses the desk. */
int save_recovered(struct desk *desk, struct error *err);
/* The last checkpoint of a mount. It ends the lease. */
int save_finish(struct desk *desk, struct work_saved *out, struct error *err);

/* Keeps unsaved work, if there is any, as a new session, and sets the desk's `fork`. */
int save_as_fork(struct desk *desk, struct error *err);
/* Makes a snapshot the head, without touching the table. The desk is held and has been saved. */
int save_foreign(struct desk *desk, const struct hash *id, const char *label,
		 struct work_saved *out, struct error *err);
