#include "sandbox/session/life.h"

#include <string.h>

#include "fs/daemon/registry.h"
#include "sandbox/hook/hook.h"
#include "sandbox/lifecycle/stop.h"
#include "sandbox/lifecycle/users.h"
#include "sandbox/session/edit.h"
#include "sandbox/turn/turn.h"
#include "store/records/history.h"
#include "store/transfer.h"
#include "store/util/text.h"

int session_find_state(struct repo *repo, const struct session *session, const char *at,
		       struct hash *out, struct error *err)
{
	struct checkpoint checkpoint;

	if (!at)
		return work_capture(repo, session->name, out, err);
	TRY(history_resolve(repo, session, at, &checkpoint, err));
	*out = checkpoint.id;
	return 0;
}

int session_fork(struct repo *repo, const char *parent, const char *name, const char *at,
		 struct session **out, struct error *err)
{
	AUTO(session) struct session *record = NULL;
	AUTO(pin) struct pin *pin = pin_new(repo);
	AUTO_FREE struct hash *ids = NULL;
	size_t count = 0;
	struct hash start;

	TRY(name_check("session", name, err));
	TRY(session_load(repo, parent, &record, err));
	TRY(session_find_state(repo, record, at, &start, err));

	AUTO(session) struct session *fork = session_new_fork(record, name, &start);

	TRY(session_roots(repo, fork, &ids, &count, err));
	TRY(session_hold(repo, pin, ids, count, err));
	TRY(session_create(repo, fork, err));
	*out = TAKE(fork);
	return 0;
}

static int set_archived(void *context, struct session *session, struct error *err)
{
	const bool *force = context;

	/* Still open only if another host writes the session, and saves its work by itself. */
	if (*force && session->turn.open)
		TRY(history_end_turn(session, err));
	TRY(history_check_no_turn(session, ", or pass --force", err));
	session->archived = true;
	return 0;
}

int session_archive(struct repo *repo, const char *name, bool force, struct strvec *warnings,
		    struct error *err)
{
	AUTO(session) struct session *session = NULL;
	RELEASE(turn_report) struct turn_report report = { 0 };

	if (force)
		TRY(session_load(repo, name, &session, err));
	if (force && session->turn.open) {
		const int result = turn_end(repo, name, session->turn.number, NULL, &report, err);

		if (result < 0 && err->code != ERROR_LEASE_HELD && err->code != ERROR_NO_TURN)
			return result;
		strvec_extend(warnings, &report.warnings);
	}
	return session_publish(repo, name, set_archived, &force, NULL, err);
}

static int clear_archived(void *context, struct session *session, struct error *err)
{
	(void)context;
	(void)err;
	if (!session->archived)
		return SESSION_UNCHANGED;
	session->archived = false;
	return 0;
}

int session_unarchive(struct repo *repo, const char *name, struct error *err)
{
	return session_publish(repo, name, clear_archived, NULL, NULL, err);
}

static int check_unused(void *context, struct session *session, struct error *err)
{
	struct repo *repo = context;
	const struct lease *lease = &session->lease;

	TRY(history_check_no_turn(session, ", or pass --force", err));
	if (lease_is_held(repo, lease) && strcmp(lease->home.text, repo->home_id.text) != 0)
		return error_set(err, ERROR_LEASE_HELD,
				 "%s writes session '%s', with a lease until %s; unmount it there, "
				 "or pass --force",
				 lease->holder, session->name, text_time(lease->expires_ms).text);
	return 0;
}

/* `path` is that of a record in the registry, which may be of any session or store. */
static int clear_mount(struct repo *repo, const char *path, const char *name, bool force,
		       struct strvec *warnings, struct error *err)
{
	RELEASE(mount_record) struct mount_record mount = MOUNT_RECORD_EMPTY;
	struct mount_stopped stopped = { 0 };

	if (registry_load(path, &mount, err) < 0 || !text_equal(mount.spec.session, name) ||
	    !text_equal(mount.state_dir, repo->state_dir) || !registry_is_mounted(&mount))
		return 0;
	if (!force)
		return error_set(err, ERROR_BUSY,
				 "session '%s' is mounted on %s; unmount it, or pass --force", name,
				 mount.spec.dir);

	const int result = mount_stop(repo, mount.spec.dir, hooks_run_mount, true, &stopped, err);

	/* Work that cannot be saved is about to be discarded anyway. */
	if (result < 0 && registry_is_mounted(&mount))
		return result;
	if (stopped.warning[0])
		strvec_add(warnings, stopped.warning);
	return 0;
}

static int clear_mounts(struct repo *repo, const char *name, bool force, struct strvec *warnings,
			struct error *err)
{
	RELEASE(strvec) struct strvec paths = { 0 };

	TRY(registry_list(repo->settings->home, &paths, err));
	for (size_t i = 0; i < paths.count; i++)
		TRY(clear_mount(repo, paths.items[i], name, force, warnings, err));
	return 0;
}

static int clear_sandboxes(struct repo *repo, const char *name, bool force, struct strvec *warnings,
			   struct error *err)
{
	RELEASE(sandbox_report) struct sandbox_report report = { 0 };
	RELEASE(strvec) struct strvec ids = { 0 };

	TRY(users_list(repo, name, false, NULL, &ids, err));
	TRY(users_list(repo, name, true, NULL, &ids, err));
	if (ids.count > 0 && !force)
		return error_set(err, ERROR_BUSY,
				 "sandbox %s uses session '%s'; stop it, or pass --force",
				 ids.items[0], name);
	for (size_t i = 0; i < ids.count; i++)
		if (sandbox_stop(repo, ids.items[i], SANDBOX_STOP_FORCE, &report, err) < 0)
			strvec_add(warnings, err->message);
	strvec_extend(warnings, &report.warnings);
	return 0;
}

int session_remove(struct repo *repo, const char *name, bool force, struct strvec *warnings,
		   struct error *err)
{
	AUTO(session) struct session *session = NULL;
	const int loaded = session_load(repo, name, &session, err);

	if (loaded < 0 && err->code == ERROR_CORRUPT && !force)
		return error_wrap(err, loaded, "only --force deletes a damaged session");
	if (loaded < 0 && err->code != ERROR_CORRUPT)
		return loaded;
	if (!force)
		TRY(check_unused(repo, session, err));
	TRY(clear_sandboxes(repo, name, force, warnings, err));
	TRY(clear_mounts(repo, name, force, warnings, err));
	TRY(session_delete(repo, name, force ? NULL : check_unused, repo, err));

	if (session && transfer_drop_session(repo, session, err) < 0)
		strvec_printf(warnings, "its URLs work until they expire: %s", err->message);
	if (work_discard(repo, name, err) < 0)
		strvec_printf(warnings, "its files in the home stay: %s", err->message);
	return 0;
}
