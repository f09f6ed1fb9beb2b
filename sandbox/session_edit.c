#include "sandbox/session_edit.h"

#include <string.h>

#include "fs/client/work.h"
#include "sandbox/media_type.h"
#include "store/util/file.h"
#include "store/util/pool.h"
#include "store/util/text.h"

/* Names are looked up side by side, so that many references cost one round trip. */
#define LOOKUP_THREADS 16

void session_edit_release(struct session_edit *edit)
{
	cJSON_Delete(edit->settings);
	*edit = (struct session_edit){ 0 };
}

int session_publish(struct repo *repo, const char *name, session_change_fn *change, void *context,
		    struct session **out, struct error *err)
{
	AUTO(session) struct session *session = NULL;

	TRY(session_update(repo, name, change, context, &session, err));

	const int result = work_refresh(repo, name, err);

	if (result < 0)
		return error_wrap(err, result,
				  "session '%s' is changed, but its mount does not show it yet",
				  name);
	if (out)
		*out = TAKE(session);
	return 0;
}

struct check {
	struct snapshot *snapshot;
	int result;
	struct error err;
};

static void run_check(void *argument)
{
	struct check *check = argument;

	check->result = snapshot_check(check->snapshot, &check->err);
}

int session_hold(struct repo *repo, struct pin *pin, const struct hash *ids, size_t count,
		 struct error *err)
{
	int result = 0;

	if (count == 0)
		return 0;
	TRY(pin_hold(pin, ids, count, err));

	AUTO_FREE struct check *checks = xcalloc(count, sizeof(*checks));
	AUTO(pool) struct pool *pool = pool_new(LOOKUP_THREADS);

	for (size_t i = 0; i < count; i++) {
		checks[i].snapshot = snapshot_open(repo, &ids[i]);
		pool_submit(pool, run_check, &checks[i]);
	}
	pool_drain(pool);
	for (size_t i = 0; i < count; i++) {
		if (result == 0 && checks[i].result < 0) {
			result = checks[i].result;
			*err = checks[i].err;
		}
		snapshot_close(checks[i].snapshot);
	}
	return result;
}

/* A reference on its way to a snapshot. */
struct lookup {
	struct repo *repo;
	struct reference reference;
	int result;
	struct error err;
};

struct lookups {
	struct lookup *items;
	size_t count;
	struct pool *pool;
	struct pin *pin;
};

static void lookups_release(struct lookups *lookups)
{
	pool_free(lookups->pool);
	pin_free(lookups->pin);
	for (size_t i = 0; i < lookups->count; i++)
		reference_release(&lookups->items[i].reference);
	free(lookups->items);
	*lookups = (struct lookups){ 0 };
}

static int add_lookup(struct repo *repo, struct lookups *lookups, const char *text, bool draft,
		      struct error *err)
{
	const size_t length = strcspn(text, "=");
	const char *value = text[length] ? text + length + 1 : NULL;
	struct lookup *lookup = ARRAY_PUSH(lookups->items, lookups->count);
	struct reference *reference = &lookup->reference;

	lookup->repo = repo;
	reference->name = xstrndup(text, length);
	if (value ? !value[0] : draft)
		return error_set(err, ERROR_USAGE, "'%s' is not of the form NAME=%s", text,
				 draft ? "DIR" : "SNAPSHOT");
	TRY(reference_check_name(reference->name, err));
	for (size_t i = 0; i + 1 < lookups->count; i++)
		if (strcmp(lookups->items[i].reference.name, reference->name) == 0)
			return error_set(err, ERROR_USAGE, "the reference '%s' is given twice",
					 reference->name);
	if (draft) {
		reference->draft = path_absolute(value);
		reference->draft_home = repo->home_id;
	} else {
		reference->source = xstrdup(value ? value : text);
	}
	return 0;
}

static int snapshot_draft(struct repo *repo, const struct reference *reference,
			  struct snapshot_summary *out, struct error *err)
{
	const struct source_options options = {
		.purpose = SOURCE_REFERENCE,
		.parents = &reference->summary.id,
		.parent_count = hash_is_zero(&reference->summary.id) ? 0 : 1,
		.remember = true,
	};
	struct source_report report = { 0 };
	struct stat status;

	if (stat(reference->draft, &status) < 0)
		return error_errno(err, errno, "cannot read the draft '%s' at %s", reference->name,
				   reference->draft);
	if (!S_ISDIR(status.st_mode))
		return error_set(err, ERROR_INVALID, "the draft '%s' at %s is not a directory",
				 reference->name, reference->draft);
	TRY(source_import(repo, reference->draft, &options, &report, err));
	*out = report.summary;
	return 0;
}

static void run_lookup(void *argument)
{
	struct lookup *lookup = argument;
	struct reference *reference = &lookup->reference;

	lookup->result =
		name_resolve(lookup->repo, reference->source, &reference->summary, &lookup->err);
}

static int lookups_start(struct repo *repo, const struct session_edit *edit,
			 struct lookups *lookups, struct error *err)
{
	for (size_t i = 0; i < edit->references.count; i++)
		TRY(add_lookup(repo, lookups, edit->references.items[i], false, err));
	for (size_t i = 0; i < edit->drafts.count; i++)
		TRY(add_lookup(repo, lookups, edit->drafts.items[i], true, err));
	lookups->pool = pool_new(LOOKUP_THREADS);
	for (size_t i = 0; i < edit->references.count; i++)
		pool_submit(lookups->pool, run_lookup, &lookups->items[i]);
	return 0;
}

/* Their names may be moved or deleted at any time, so this comes just before the record is written.
 */
static int lookups_hold(struct repo *repo, struct lookups *lookups, struct error *err)
{
	AUTO_FREE struct hash *ids = NULL;
	size_t count = 0;

	for (size_t i = 0; i < lookups->count; i++)
		if (lookups->items[i].reference.source)
			*ARRAY_PUSH(ids, count) = lookups->items[i].reference.summary.id;
	lookups->pin = pin_new(repo);
	return session_hold(repo, lookups->pin, ids, count, err);
}

/* The drafts come last in the list, so a mistyped name is reported before any of them is read. */
static int lookups_finish(struct repo *repo, struct lookups *lookups, struct error *err)
{
	pool_drain(lookups->pool);
	for (size_t i = 0; i < lookups->count; i++) {
		struct lookup *lookup = &lookups->items[i];

		if (lookup->result < 0) {
			*err = lookup->err;
			return lookup->result;
		}
		if (lookup->reference.draft)
			TRY(snapshot_draft(repo, &lookup->reference, &lookup->reference.summary,
					   err));
	}
	return 0;
}

static int apply_settings(struct session *session, const cJSON *settings, struct error *err)
{
	RELEASE(strvec) struct strvec types = { 0 };

	if (!settings)
		return 0;
	json_strings(settings, "attachment_types", &types);
	for (size_t i = 0; i < types.count; i++)
		TRY(media_type_check_pattern(types.items[i], err));
	return session_settings_apply(&session->settings, settings, err);
}

int session_edit_check_settings(const cJSON *settings, struct error *err)
{
	AUTO(session) struct session *trial = session_new("trial", &(struct hash){ 0 });

	return apply_settings(trial, settings, err);
}

static int remove_reference(struct session *session, const char *name, struct error *err)
{
	RELEASE(strvec) struct strvec names = { 0 };

	if (inputs_remove_reference(&session->staged, name))
		return 0;
	for (size_t i = 0; i < session->staged.reference_count; i++)
		strvec_add(&names, session->staged.references[i].name);
	return session_report_missing(session, "reference", name, &names, err);
}

struct application {
	const struct session_edit *edit;
	const struct lookups *lookups;
};

static int apply_edit(void *context, struct session *session, struct error *err)
{
	const struct application *application = context;
	const struct session_edit *edit = application->edit;

	TRY(apply_settings(session, edit->settings, err));
	for (size_t i = 0; i < edit->removed.count; i++)
		TRY(remove_reference(session, edit->removed.items[i], err));
	for (size_t i = 0; i < application->lookups->count; i++)
		inputs_put_reference(&session->staged, &application->lookups->items[i].reference);
	return 0;
}

static int seed_modules(struct repo *repo, const struct session_edit *edit,
			const struct session_settings *settings, struct source_report *out,
			struct error *err)
{
	RELEASE(strvec) struct strvec exclude = { 0 };

	/* Checkpoint 0 is a checkpoint like any other: local paths stay out of it. */
	strvec_extend(&exclude, &edit->exclude);
	strvec_extend(&exclude, &settings->local);

	const struct source_options options = {
		.purpose = SOURCE_MODULES,
		.exclude = exclude,
		.contained_symlinks = settings->contained_symlinks,
		.symlink_prefixes = settings->symlink_prefixes,
		.max_entries = edit->max_entries,
.max_bytes = edit->max_bytes,
.progress = edit->progress,
		.progress_context = edit->progress_context,
	};

	return source_import(repo, edit->modules, &options, out, err);
}

/* A source may take long to read, so whatever else can fail comes first. */
static int gather(struct repo *repo, const struct session *blank, const struct session_edit *edit,
		  struct lookups *lookups, struct source_report *seeded, struct error *err)
{
	AUTO(session) struct session *existing = NULL;

	TRY(lookups_start(repo, edit, lookups, err));
	if (edit->modules)
		TRY(session_find(repo, blank->name, &existing, err));
	if (existing)
		return session_refuse_existing(blank->name, err);
	TRY(lookups_finish(repo, lookups, err));
	return seed_modules(repo, edit, &blank->settings, seeded, err);
}

int session_edit_create(struct repo *repo, const char *name, const struct session_edit *edit,
			struct session **out, struct source_report *seeded, struct error *err)
{
	AUTO(session) struct session *session = session_new(name, &(struct hash){ 0 });
	RELEASE(lookups) struct lookups lookups = { 0 };
	struct application application = { edit, &lookups };
	struct source_report report = { 0 };

	TRY(name_check("session", name, err));
	TRY(apply_settings(session, edit->settings, err));
	TRY(gather(repo, session, edit, &lookups, &report, err));
	session->head.id = report.summary.id;
	TRY(apply_edit(&application, session, err));
	TRY(lookups_hold(repo, &lookups, err));
	TRY(session_create(repo, session, err));
	if (out)
		*out = TAKE(session);
	if (seeded)
		*seeded = report;
	return 0;
}

int session_edit_apply(struct repo *repo, const char *name, const struct session_edit *edit,
		       struct session **out, struct error *err)
{
	RELEASE(lookups) struct lookups lookups = { 0 };
	struct application application = { edit, &lookups };

	TRY(lookups_start(repo, edit, &lookups, err));
	TRY(lookups_finish(repo, &lookups, err));
	TRY(lookups_hold(repo, &lookups, err));
	return session_publish(repo, name, apply_edit, &application, out, err);
}

static bool same_draft(const struct reference *a, const struct reference *b)
{
	return text_equal(a->draft, b->draft) &&
	       strcmp(a->draft_home.text, b->draft_home.text) == 0;
}

static int move_drafts(void *context, struct session *session, struct error *err)
{
	const struct lookups *moved = context;

	(void)err;
	for (size_t i = 0; i < moved->count; i++) {
		const struct reference *draft = &moved->items[i].reference;
		const struct reference *staged =
			inputs_find_reference(&session->staged, draft->name);

		/* It may have been removed or re-pointed while its directory was read. */
		if (staged && same_draft(staged, draft))
			inputs_put_reference(&session->staged, draft);
	}
	return 0;
}

int session_refresh_drafts(struct repo *repo, const struct session *session, struct error *err)
{
	RELEASE(lookups) struct lookups moved = { 0 };

	for (size_t i = 0; i < session->staged.reference_count; i++) {
		const struct reference *staged = &session->staged.references[i];
		struct snapshot_summary summary;

		/* Whoever can write the store must not get this host to upload its files. */
		if (!staged->draft || strcmp(staged->draft_home.text, repo->home_id.text) != 0)
			continue;
		TRY(snapshot_draft(repo, staged, &summary, err));
		if (hash_equal(&summary.id, &staged->summary.id)) {
			snapshot_summary_release(&summary);
			continue;
		}
		ARRAY_PUSH(moved.items, moved.count)->reference = (struct reference){
			.name = xstrdup(staged->name),
			.draft = xstrdup(staged->draft),
			.draft_home = staged->draft_home,
			.summary = summary,
		};
	}
	if (moved.count == 0)
		return 0;
	return session_update(repo, session->name, move_drafts, &moved, NULL, err);
}
