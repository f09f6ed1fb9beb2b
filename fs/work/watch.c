#include "fs/work/watch.h"

#include "fs/node.h"
#include "fs/table/graft.h"
#include "fs/work/lease.h"
#include "fs/work/paths.h"

#define EPOCHS 255

struct watch {
	struct shelf *shelf;
	pthread_mutex_t *lock;
	struct modules modules;
	struct globs *no_globs;
	struct hash wanted;
	bool pinned;

	struct table *own;
	char *followed_dir;
	struct table *followed; /* or NULL */
	/* While the followed journal is older than the newest checkpoint: where it ends. Else 0. */
	uint64_t outdated_at;
};

int watch_open(struct repo *repo, const struct watch_options *options, struct watch **out,
	       struct error *err)
{
	struct watch *watch = xcalloc(1, sizeof(*watch));

	watch->shelf = options->shelf;
	watch->lock = options->lock;
	watch->modules.uid = geteuid();
	watch->modules.gid = getegid();
	watch->no_globs = globs_parse_ignore_file("", 0);
	watch->followed_dir = work_path(repo, options->session, WORK_TABLE);
	watch->pinned = options->pinned;

	const int result =
		table_open(options->table_dir, options->resumed ? TABLE_RESUMED : TABLE_FRESH,
			   options->lock, &watch->own, err);
	if (result < 0) {
		watch_close(watch);
		return result;
	}
	if (options->pinned)
		watch->wanted = options->resumed ? watch->own->lineage.base : *options->pinned;
	*out = watch;
	return 0;
}

struct hash watch_pinned(const struct watch *watch)
{
	return watch->pinned ? watch->wanted : (struct hash){ 0 };
}

void watch_close(struct watch *watch)
{
	if (!watch)
		return;
	table_close(watch->own);
	table_close(watch->followed);
	policy_release(&watch->modules.policy);
	globs_free(watch->no_globs);
	free(watch->followed_dir);
	free(watch);
}

static uint64_t followed_position(const struct watch *watch)
{
	return watch->followed ? journal_position(watch->followed->journal) : 0;
}

/* Whatever goes wrong with the writer's files, the checkpoint is there to fall back on. */
static void follow(struct watch *watch)
{
	struct error err;

	if (watch->pinned)
		return;
	if (watch->followed && journal_catch_up(watch->followed->journal, &err) < 0)
		table_close(TAKE(watch->followed));
	if (!watch->followed)
		(void)table_open(watch->followed_dir, TABLE_FOLLOW, watch->lock, &watch->followed,
				 &err);
	if (followed_position(watch) != watch->outdated_at)
		watch->outdated_at = 0;
}

static int graft_step(void *context, struct access *access)
{
	struct watch *watch = context;
	const struct graft_options options = {
		.lineage.base = watch->wanted,
		.local = watch->no_globs,
		.live = true,
	};

	if (hash_equal(&watch->own->lineage.base, &watch->wanted))
		return 0;
	TRY(table_graft(watch->own, access, &options));
	/* The kernel caches nothing of a modules/ that can change. */
	notices_release(&watch->own->stale);
	return 0;
}

int watch_adopt(struct watch *watch, const struct session *record, struct error *err)
{
	struct policy policy;

	if (!watch->pinned)
		watch->wanted = record->head.id;

	const int result = access_run(watch->shelf, watch->lock, graft_step, watch, err);
	if (result < 0)
		return result == -EIO
			       ? result
			       : error_errno(err, result, "cannot write the mount's journal");
	TRY(policy_init(&policy, record, err));

	LOCK_SCOPE(watch->lock);
	policy_release(&watch->modules.policy);
	watch->modules.policy = policy;
	follow(watch);
	if (watch->followed &&
	    lineage_standing(&watch->followed->lineage, record) != STANDING_CURRENT)
		watch->outdated_at = followed_position(watch);
	return 0;
}

struct modules *watch_current(struct watch *watch, uint64_t *epoch)
{
	follow(watch);

	const struct table *followed = watch->followed;
	const bool live = followed && !watch->outdated_at && !hash_is_zero(&followed->lineage.base);

	*epoch = live ? (1 + followed->lineage.table_id % EPOCHS) << NODE_EPOCH_SHIFT : 0;
	watch->modules.table = live ? watch->followed : watch->own;
	return &watch->modules;
}

bool watch_outrun(struct watch *watch)
{
	const uint64_t position = followed_position(watch);

	follow(watch);
	return followed_position(watch) != position;
}
