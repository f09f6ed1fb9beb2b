/* Opening a desk on what the home holds of a session, and closing it. */
#include <stdio.h>

#include "fs/table/upkeep.h"
#include "fs/work/lease.h"
#include "fs/work/paths.h"
#include "fs/work/save.h"
#include "store/util/file.h"
#include "store/util/text.h"

/* Brings the table of an earlier mount up to the session's newest checkpoint. */
static int catch_up(struct desk *desk, struct error *err)
{
	const struct lineage *lineage = &desk->modules.table->lineage;
	const enum standing standing = lineage_standing(lineage, desk->record);

	if (standing == STANDING_CURRENT)
		return 0;
	if (standing == STANDING_FOREIGN)
		TRY(save_as_fork(desk, err));
	free(TAKE(desk->fork));

	struct lineage next = {
		.session = desk->record->id,
		.base = desk->record->head.id,
		.local_key = lineage->local_key,
	};
	random_fill(&next.table_id, sizeof(next.table_id));
	return desk_graft(desk, &next, false, err);
}

/* A table of an earlier session of this name goes, unless it holds work that nothing else does. */
static int discard_namesake(struct desk *desk, const char *path, struct error *err)
{
	struct table **table = &desk->modules.table;
	const struct lineage *lineage = &(*table)->lineage;

	if (!lineage->session.text[0] || text_equal(lineage->session.text, desk->record->id.text))
		return 0;
	if (save_as_fork(desk, err) < 0) {
		AUTO_FREE char *aside = xasprintf("%s.%s", path, lineage->session.text);

		log_warning(desk->repo->log, "%s; it stays in %s", err->message, aside);
		if (rename(path, aside) < 0)
			return error_errno(err, errno, "cannot move %s aside", path);
	}
	table_close(TAKE(*table));
	TRY(dir_remove(AT_FDCWD, path, err));
	return table_open(path, TABLE_FRESH, desk->lock, table, err);
}

struct acquisition {
	struct desk *desk;
	bool force;
};

static int acquire(void *context, struct session *session, struct error *err)
{
	const struct acquisition *acquisition = context;
	const struct desk *desk = acquisition->desk;

	if (!acquisition->force)
		TRY(lease_check(desk->repo, session, err));
	if (!desk->mount)
		return SESSION_UNCHANGED;
	lease_take(desk->repo, session);
	return 0;
}

static int give_back(void *repo, struct session *session, struct error *err)
{
	(void)err;
	return lease_give_up(repo, session) ? 0 : SESSION_UNCHANGED;
}

static int open_table(struct desk *desk, enum table_mode mode, struct error *err)
{
	AUTO_FREE char *path = work_path(desk->repo, desk->name, WORK_TABLE);
	AUTO_FREE char *saved = work_path(desk->repo, desk->name, WORK_SAVED);

	if (unlink(saved) < 0 && errno != ENOENT)
		return error_errno(err, errno, "cannot remove %s", saved);
	TRY(table_open(path, mode, desk->lock, &desk->modules.table, err));
	if (mode == TABLE_FRESH)
		TRY(discard_namesake(desk, path, err));
	desk_note_local_patterns(desk->modules.table, desk->record);
	return mode == TABLE_FRESH ? catch_up(desk, err) : 0;
}

static int start(struct desk *desk, const struct desk_options *options, struct error *err)
{
	struct acquisition acquisition = { desk, options->force };
	struct session *record;

	if (options->resumed) {
		AUTO(cJSON) cJSON *copy = session_encode(options->resumed);

		TRY(session_decode(copy, &desk->record, err));
		TRY(desk_enforce(desk, desk->record, err));
		return open_table(desk, TABLE_RESUMED, err);
	}
	TRY(session_update(desk->repo, desk->name, acquire, &acquisition, &record, err));

	int result = desk_adopt(desk, record, err);
	if (result == 0)
		result = open_table(desk, TABLE_FRESH, err);
	if (result < 0 && desk->mount)
		(void)session_update(desk->repo, desk->name, give_back, desk->repo, NULL,
				     &(struct error){ 0 });
	return result;
}

int desk_open(struct repo *repo, const struct desk_options *options, struct desk **out,
	      struct error *err)
{
	AUTO(desk) struct desk *desk = xcalloc(1, sizeof(*desk));
	AUTO_FREE char *dir = work_path(repo, options->session, NULL);

	desk->repo = repo;
	desk->name = xstrdup(options->session);
	desk->shelf = options->shelf;
	desk->mount = options->mount;
	desk->lock = options->lock;
	desk->modules.uid = geteuid();
	desk->modules.gid = getegid();
	desk->modules.audit = audit_new(dir);
	pthread_mutex_init(&desk->operation, NULL);
	pthread_mutex_init(&desk->adopting, NULL);
	pthread_mutex_init(&desk->pinning, NULL);
	TRY(start(desk, options, err));
	*out = TAKE(desk);
	return 0;
}

static void close_table(struct desk *desk)
{
	struct table *table = desk->modules.table;
	AUTO_FREE char *saved = work_path(desk->repo, desk->name, WORK_SAVED);
	const int result = table_tidy(table, TIDY_CLOSING);

	if (result < 0) {
		struct error err;

		(void)error_errno(&err, result, "cannot tidy the work of session %s", desk->name);
		log_warning(desk->repo->log, "%s", err.message);
	} else if (!table->root->changed &&
		   hash_equal(&table->lineage.base, &desk->record->head.id)) {
		(void)mknod(saved, S_IFREG | 0600, 0);
	}
	table_close(table);
}

void desk_close(struct desk *desk)
{
	if (!desk)
		return;
	if (desk->modules.table)
		close_table(desk);
	pin_free(desk->pin);
	audit_free(desk->modules.audit);
	policy_release(&desk->modules.policy);
	globs_free(desk->local);
	session_free(desk->record);
	free(desk->fork);
	free(desk->name);
	free(desk);
}
