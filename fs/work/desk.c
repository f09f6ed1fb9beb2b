#include "fs/work/desk.h"

#include <string.h>

#include "fs/table/graft.h"
#include "fs/work/lease.h"
#include "fs/work/save.h"

int desk_explain(const struct desk *desk, int result, struct error *err)
{
	if (result >= 0 || result == -EIO)
		return result;
	return error_errno(err, result, "cannot update the work of session %s in %s", desk->name,
			   desk->repo->settings->home);
}

static void invalidate(const struct desk *desk, const struct notices *notices)
{
	if (desk->mount && notices->count)
		desk->mount->invalidate(desk->mount->context, notices);
}

void desk_flush(struct desk *desk)
{
	RELEASE(notices) struct notices mappable = { 0 };

	pthread_mutex_lock(desk->lock);
	modules_list_mappable(&desk->modules, &mappable);
	pthread_mutex_unlock(desk->lock);
	invalidate(desk, &mappable);
}

int desk_pin_orphans(struct desk *desk, struct error *err)
{
	AUTO_FREE struct hash *ids = NULL;
	size_t count = 0;
	LOCK_SCOPE(&desk->pinning);

	pthread_mutex_lock(desk->lock);
	table_orphan_origins(desk->modules.table, &ids, &count);
	pthread_mutex_unlock(desk->lock);
	if (!count) {
		pin_free(TAKE(desk->pin));
		return 0;
	}
	if (!desk->pin)
		desk->pin = pin_new(desk->repo);
	return pin_hold(desk->pin, ids, count, err);
}

void desk_hold(struct desk *desk)
{
	desk_flush(desk);

	LOCK_SCOPE(desk->lock);
	desk->modules.held = true;
}

void desk_let_go(struct desk *desk)
{
	RELEASE(change) struct change change = { .table = desk->modules.table };
	RELEASE(notices) struct notices stale = { 0 };

	pthread_mutex_lock(desk->lock);
	desk->modules.held = false;
	notices_copy(&stale, &change.table->stale);
	pthread_mutex_unlock(desk->lock);
	/* A held request has its directory locked in the kernel, so it goes first. */
	if (desk->mount)
		desk->mount->resume(desk->mount->context);
	if (!stale.count)
		return;
	invalidate(desk, &stale);

	LOCK_SCOPE(desk->lock);
	change_invalidated(&change);
	change_defer(&change);
}

static uint64_t key_of(const struct strvec *patterns)
{
	RELEASE(buf) struct buf all = { 0 };

	for (size_t i = 0; i < patterns->count; i++)
		encode_bytes(&all, patterns->items[i], strlen(patterns->items[i]));

	const struct hash hash = hash_of(buf_string(&all), all.size);
	return decode_u64(&(struct decoder){ hash.bytes, HASH_SIZE, false });
}

void desk_note_local_patterns(struct table *table, const struct session *record)
{
	RELEASE(change) struct change change = { .table = table };
	struct lineage lineage = table->lineage;

	lineage.local_key = key_of(&record->settings.local);
	if (lineage.local_key == table->lineage.local_key)
		return;
	lineage.unsaved |= table->root->changed > 0;
	change_lineage(&change, &lineage);
	change_defer(&change);
}

int desk_enforce(struct desk *desk, const struct session *record, struct error *err)
{
	RELEASE(policy) struct policy policy = { 0 };
	AUTO(globs) struct globs *local = NULL;

	TRY(policy_init(&policy, record, err));
	TRY(globs_new(&record->settings.local, GLOB_GITIGNORE, &local, err));

	LOCK_SCOPE(desk->lock);
	if (record->revision < desk->revision)
		return 0;
	desk->revision = record->revision;
	if (desk->modules.table)
		desk_note_local_patterns(desk->modules.table, record);
	if (desk->fenced)
		policy.closed = REFUSAL_LEASE_LOST;

	const struct policy old_policy = desk->modules.policy;
	struct globs *old_local = desk->local;
	desk->modules.policy = policy;
	desk->local = local;
	policy = old_policy;
	local = old_local;
	return 0;
}

int desk_show(struct desk *desk, struct session *record, struct error *err)
{
	LOCK_SCOPE(&desk->adopting);

	if (desk->record && record->revision < desk->record->revision) {
		session_free(record);
		return 0;
	}
	session_free(desk->record);
	desk->record = record;
	return desk->mount ? desk->mount->publish(desk->mount->context, record, err) : 0;
}

int desk_adopt(struct desk *desk, struct session *record, struct error *err)
{
	const int result = desk_enforce(desk, record, err);

	if (result < 0) {
		session_free(record);
		return result;
	}
	return desk_show(desk, record, err);
}

static int check_standing(struct desk *desk, const struct session *session, struct error *err)
{
	pthread_mutex_lock(desk->lock);
	const bool current = !desk->fenced && lineage_standing(&desk->modules.table->lineage,
							       session) == STANDING_CURRENT;
	pthread_mutex_unlock(desk->lock);

	const int held = lease_check(desk->repo, session, err);
	if (held < 0 && !desk->mount)
		return held;
	if (held < 0 || !current)
		return error_set(err, ERROR_LEASE_LOST, "session %s was taken over by %s",
				 desk->name, held < 0 ? session->lease.holder : "another host");
	return 0;
}

int desk_claim(struct desk *desk, struct session *session, bool last, struct error *err)
{
	TRY(check_standing(desk, session, err));
	if (last || !desk->mount)
		return lease_give_up(desk->repo, session) ? 0 : SESSION_UNCHANGED;
	lease_take(desk->repo, session);
	return 0;
}

int desk_fence(struct desk *desk, struct error *err)
{
	desk_flush(desk);
	pthread_mutex_lock(desk->lock);
	desk->fenced = true;
	desk->modules.policy.closed = REFUSAL_LEASE_LOST;
	pthread_mutex_unlock(desk->lock);
	return save_as_fork(desk, err);
}

struct renewal {
	struct desk *desk;
	bool writes;
};

static int renew_lease(void *context, struct session *session, struct error *err)
{
	const struct renewal *renewal = context;

	if (renewal->writes)
		return desk_claim(renewal->desk, session, false, err);
	TRY(check_standing(renewal->desk, session, err));
	return SESSION_UNCHANGED;
}

int desk_refresh(struct desk *desk, bool renew, struct error *err)
{
	struct renewal renewal = { desk, renew };
	struct session *record;
	const int result =
		session_update(desk->repo, desk->name, renew_lease, &renewal, &record, err);

	if (result == 0) {
		TRY(desk_adopt(desk, record, err));
		return renew ? desk_pin_orphans(desk, err) : 0;
	}
	if (err->code != ERROR_LEASE_LOST && err->code != ERROR_NOT_FOUND)
		return result;

	LOCK_SCOPE(&desk->operation);
	if (!desk->fenced)
		log_warning(desk->repo->log, "%s; its mount is now read-only", err->message);
	return desk_fence(desk, err);
}

struct grafting {
	struct desk *desk;
	struct graft_options options;
};

static int graft_step(void *context, struct access *access)
{
	struct grafting *grafting = context;

	grafting->options.local = grafting->desk->local;
	return table_graft(grafting->desk->modules.table, access, &grafting->options);
}

int desk_graft(struct desk *desk, const struct lineage *lineage, bool live, struct error *err)
{
	struct grafting grafting = { desk, { .lineage = *lineage, .live = live } };

	grafting.options.lineage.unsaved = false;
	return desk_explain(desk, access_run(desk->shelf, desk->lock, graft_step, &grafting, err),
			    err);
}
