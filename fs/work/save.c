#include "fs/work/save.h"

#include <inttypes.h>

#include "fs/modules/names.h"
#include "fs/table/capture.h"
#include "fs/work/lease.h"
#include "store/records/history.h"
#include "store/util/crash.h"
#include "store/util/text.h"

#define FORK_SUFFIX_LENGTH 20

/* One write of the session record, with the capture that goes into it. */
struct saving {
	struct desk *desk;
	struct checkpoint checkpoint;
	bool always;			/* add the checkpoint even if nothing changed */
	bool last;			/* end the lease */
	const struct turn_rules *begin; /* a turn to begin after the checkpoint */
	bool end;			/* or to end */

	struct capture *capture;
	struct session *record; /* as written */
	struct work_turn_ended result;
};

static void saving_release(struct saving *saving)
{
	pthread_mutex_lock(saving->desk->lock);
	capture_free(saving->capture);
	pthread_mutex_unlock(saving->desk->lock);
	session_free(saving->record);
}

/*
 * Counts a capture in the journal, in its place among the changes. Whoever reads the journal later
 * knows by this count whether it holds all that a checkpoint with this signature does, and more.
 */
static int announce(struct table *table, struct random_id *signature)
{
	RELEASE(change) struct change change = { .table = table };
	struct lineage lineage = table->lineage;

	lineage.captures++;
	*signature = lineage_signature(&lineage);
	change_lineage(&change, &lineage);
	return change_commit(&change, 0, JOURNAL_FREES_SPACE);
}

static int take_step(void *context, struct access *access)
{
	struct saving *saving = context;
	struct desk *desk = saving->desk;
	struct table *table = desk->modules.table;

	saving->checkpoint.id = table->lineage.base;
	if (table->lineage.unsaved)
		TRY(capture_take(table, access, desk->local, &saving->capture));
	return announce(table, &saving->checkpoint.table);
}

/* Sets the checkpoint's id to a snapshot of the present. */
static int store_present(struct saving *saving, struct error *err)
{
	struct desk *desk = saving->desk;

	TRY(desk_explain(desk, access_run(desk->shelf, desk->lock, take_step, saving, err), err));
	if (!saving->capture)
		return 0;
	crash_point("checkpoint.after-capture");

	const struct hash parents[] = { saving->checkpoint.id, desk->last_capture };
	RELEASE(access) struct access base = { .shelf = desk->shelf, .err = err };
	AUTO(writer) struct writer *writer = NULL;
	struct meta root;

	TRY(writer_new(desk->repo, parents, hash_is_zero(&parents[1]) ? 1 : 2, &writer, err));
	TRY(capture_write(saving->capture, writer, access_snapshot(&base, &parents[0]), &root,
			  err));
	TRY(writer_commit(writer, &root, &saving->checkpoint.id, err));
	saving->result.saved.new_bytes = writer_stats(writer).new_bytes;
	desk->last_capture = saving->checkpoint.id;
	crash_point("checkpoint.after-upload");
	return 0;
}

static int settle(struct saving *saving, struct error *err)
{
	struct desk *desk = saving->desk;
	LOCK_SCOPE(desk->lock);

	if (!saving->capture)
		return 0;
	desk->last_capture = (struct hash){ 0 };
	return desk_explain(desk, capture_settle(saving->capture, &saving->checkpoint.id), err);
}

static int change_record(void *context, struct session *session, struct error *err)
{
	struct saving *saving = context;
	struct work_turn_ended *result = &saving->result;
	const int claimed = desk_claim(saving->desk, session, saving->last, err);

	TRY(claimed);
	result->saved.changed = !hash_equal(&session->head.id, &saving->checkpoint.id);
	if (result->saved.changed || saving->always)
		history_add_checkpoint(session, &saving->checkpoint);
	result->saved.checkpoint = session->head.number;
	result->saved.id = session->head.id;
	result->turn = session->turn.number;
	result->base = session->turn.base;
	result->base_id = session->turn.base_id;
	if (saving->begin)
		return history_begin_turn(session, saving->begin, err);
	if (saving->end)
		return history_end_turn(session, err);
	if (result->saved.changed || saving->always)
		return 0;
	return saving->last || !saving->desk->mount ? claimed : SESSION_UNCHANGED;
}

static int publish(struct saving *saving, struct error *err)
{
	struct desk *desk = saving->desk;

	/* The new checkpoint may push out one that a deleted, open file still reads from. */
	if (!saving->last)
		TRY(desk_pin_orphans(desk, err));
	TRY(session_update(desk->repo, desk->name, change_record, saving, &saving->record, err));
	crash_point("checkpoint.after-publish");
	TRY(desk_enforce(desk, saving->record, err));
	TRY(settle(saving, err));
	crash_point("checkpoint.after-settle");
	session_free(desk->unshown);
	desk->unshown = TAKE(saving->record);
	return 0;
}

static int save(struct saving *saving, struct error *err)
{
	TRY(store_present(saving, err));
	return publish(saving, err);
}

int save_conclude(struct desk *desk, int result, struct error *err)
{
	struct error cause;

	if (desk->unshown && desk_show(desk, TAKE(desk->unshown), &cause) < 0)
		log_warning(desk->repo->log, "%s", cause.message);
	if (result == 0 || err->code != ERROR_LEASE_LOST)
		return result;
	cause = *err;
	TRY(desk_fence(desk, err));
	if (!desk->fork)
		return error_set(err, ERROR_LEASE_LOST, "%s", cause.message);
	return error_set(err, ERROR_LEASE_LOST,
			 "%s; the work that was unsaved here is now session %s", cause.message,
			 desk->fork);
}

static int set_label(struct checkpoint *checkpoint, const char *label, struct error *err)
{
	if (label && !text_copy(checkpoint->label, sizeof(checkpoint->label), label))
		return error_set(err, ERROR_LIMIT, "a label is at most %d bytes long",
				 CHECKPOINT_LABEL_MAX);
	return 0;
}

int save_checkpoint(struct desk *desk, enum checkpoint_cause cause, const char *label,
		    struct work_saved *out, struct error *err)
{
	RELEASE(saving)
	struct saving saving = {
		.desk = desk,
		.checkpoint.cause = cause,
		.always = label && *label,
	};

	TRY(set_label(&saving.checkpoint, label, err));
	if (cause == CHECKPOINT_MANUAL)
		desk_flush(desk);
	TRY(save(&saving, err));
	*out = saving.result.saved;
	return 0;
}

int save_recovered(struct desk *desk, struct error *err)
{
	const struct lineage *lineage = &desk->modules.table->lineage;
	struct work_saved saved;

	if (!lineage->unsaved && hash_equal(&lineage->base, &desk->record->head.id))
		return 0;
	return save_conclude(desk, save_checkpoint(desk, CHECKPOINT_RECOVERY, NULL, &saved, err),
			     err);
}

int save_foreign(struct desk *desk, const struct hash *id, const char *label,
		 struct work_saved *out, struct error *err)
{
	RELEASE(saving)
	struct saving saving = {
		.desk = desk,
		.checkpoint = { .id = *id, .cause = CHECKPOINT_RESTORE },
		.always = true,
	};

	TRY(set_label(&saving.checkpoint, label, err));
	pthread_mutex_lock(desk->lock);
	const int announced = announce(desk->modules.table, &saving.checkpoint.table);
	pthread_mutex_unlock(desk->lock);
	TRY(desk_explain(desk, announced, err));
	TRY(publish(&saving, err));
	*out = saving.result.saved;
	return 0;
}

int save_capture(struct desk *desk, struct hash *id, struct error *err)
{
	RELEASE(saving) struct saving saving = { .desk = desk };

	desk_flush(desk);
	TRY(store_present(&saving, err));
	*id = saving.checkpoint.id;
	return 0;
}

/* Holds the desk, so that the capture and the change of rules are one instant. */
static int change_turn(struct saving *saving, struct error *err)
{
	struct desk *desk = saving->desk;

	desk_hold(desk);
	pthread_mutex_lock(desk->lock);
	int result = names_drop_provisional(&desk->modules, &saving->result.dropped);
	pthread_mutex_unlock(desk->lock);
	result = result < 0 ? desk_explain(desk, result, err) : save(saving, err);
	desk_let_go(desk);
	return result;
}

static uint64_t open_turn(struct desk *desk)
{
	LOCK_SCOPE(desk->lock);

	return desk->modules.policy.turn;
}

int save_begin_turn(struct desk *desk, const struct turn_rules *rules, cJSON **record,
		    struct error *err)
{
	RELEASE(saving)
	struct saving saving = {
		.desk = desk,
		.checkpoint.cause = CHECKPOINT_TURN_BEGIN,
		.begin = rules,
	};

	if (open_turn(desk))
		return error_set(err, ERROR_TURN_OPEN,
				 "turn %" PRIu64 " of session %s is still open; end it first",
				 open_turn(desk), desk->name);
	TRY(change_turn(&saving, err));
	*record = session_encode(desk->unshown);
	return 0;
}

int save_end_turn(struct desk *desk, uint64_t number, struct work_turn_ended *out,
		  struct error *err)
{
	RELEASE(saving)
	struct saving saving = {
		.desk = desk,
		.checkpoint.cause = CHECKPOINT_TURN_END,
		.end = true,
	};

	if (!open_turn(desk))
		return error_set(err, ERROR_NO_TURN, "session %s has no open turn", desk->name);
	if (number && number != open_turn(desk))
		return error_set(err, ERROR_NO_TURN, "turn %" PRIu64 " of session %s is not open",
				 number, desk->name);
	TRY(change_turn(&saving, err));
	*out = saving.result;
	return 0;
}

static int save_last(struct desk *desk, struct work_saved *out, struct error *err)
{
	RELEASE(saving)
	struct saving saving = {
		.desk = desk,
		.checkpoint.cause = CHECKPOINT_UNMOUNT,
		.last = true,
	};
	const int result = save(&saving, err);

	if (result == -ENOENT)
		return error_set(err, ERROR_LEASE_LOST, "session %s has been deleted", desk->name);
	*out = saving.result.saved;
	return result;
}

int save_finish(struct desk *desk, struct work_saved *out, struct error *err)
{
	return save_conclude(desk, save_last(desk, out, err), err);
}

/* From here the table continues a fork, and no checkpoint of the session is its own. */
static void change_identity(struct desk *desk)
{
	RELEASE(change) struct change change = { .table = desk->modules.table };
	LOCK_SCOPE(desk->lock);
	struct lineage lineage = change.table->lineage;

	random_fill(&lineage.table_id, sizeof(lineage.table_id));
	change_lineage(&change, &lineage);
	change_defer(&change);
}

int save_as_fork(struct desk *desk, struct error *err)
{
	RELEASE(saving) struct saving saving = { .desk = desk };
	AUTO_FREE char *name = xasprintf("%.*s-unsaved-%.8s", NAME_LENGTH_MAX - FORK_SUFFIX_LENGTH,
					 desk->name, random_id().text);
	int result = store_present(&saving, err);

	if (result == 0 && !saving.capture)
		return 0;
	if (result == 0) {
		pthread_mutex_lock(&desk->adopting);
		saving.record = session_new_fork(desk->record, name, &saving.checkpoint.id);
		pthread_mutex_unlock(&desk->adopting);
		result = session_create(desk->repo, saving.record, err);
	}
	if (result < 0)
		return error_wrap(err, result,
				  "cannot keep the unsaved work of session %s as a fork",
				  desk->name);
	log_warning(desk->repo->log, "the unsaved work of session %s is now session %s", desk->name,
		    name);
	free(desk->fork);
	desk->fork = TAKE(name);
	change_identity(desk);
	return settle(&saving, err);
}
