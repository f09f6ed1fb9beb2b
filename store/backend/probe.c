#include "store/backend/probe.h"

#include <string.h>

#include "store/util/file.h"
#include "store/util/text.h"

#define VERDICT_FILE "conditional-writes"
#define VERDICT_KEPT "1 honoured\n"
#define VERDICT_IGNORED "1 ignored\n"

static int fail_ignored(const struct backend *backend, struct error *err)
{
	return error_set(err, ERROR_UNSUPPORTED,
			 "%s does not honour conditional writes, so it cannot keep two writers of "
			 "a session apart; use it from one home only, or use another store",
			 backend_identity(backend));
}

/* Writes `text`, and fails unless the condition gives the result that is `wanted`. */
static int expect(struct backend *backend, struct backend_put put, const char *text, int wanted,
		  struct error *err)
{
	int result;

	put.data = text;
	put.size = strlen(text);
	result = backend_put(backend, &put, err);
	if (result == wanted)
		return 0;
	if (result == 0 || result == -ESTALE || result == -EOPNOTSUPP)
		return fail_ignored(backend, err);
	return result;
}

static int try_conditions(struct backend *backend, const char *key, struct error *err)
{
	struct backend_tag first;
	const struct backend_put create = { .key = key, .if_absent = true, .tag = &first };
	const struct backend_put replace = { .key = key, .if_tag = &first };

	TRY(expect(backend, create, "created", 0, err));
	TRY(expect(backend, create, "created twice", -ESTALE, err));
	TRY(expect(backend, replace, "replaced", 0, err));
	return expect(backend, replace, "replaced twice", -ESTALE, err);
}

int probe_conditional_writes(struct backend *backend, struct error *err)
{
	AUTO_FREE char *key = xasprintf("probe/%s", random_id().text);
	const int result = try_conditions(backend, key, err);
	struct error ignored;

	if (result == 0)
		return backend_delete(backend, key, err);
	if (err->code == ERROR_UNSUPPORTED)
		(void)backend_delete(backend, key, &ignored);
	return result;
}

int probe_store_once(struct repo *repo, struct error *err)
{
	AUTO_FREE char *path = xasprintf("%s/" VERDICT_FILE, repo->state_dir);
	RELEASE(buf) struct buf known = { 0 };
	const char *verdict;
	struct error ignored;
	int result;

	if (!backend_is_remote(repo->backend))
		return 0;
	(void)file_read(AT_FDCWD, path, KIB, &known, &ignored);
	if (text_equal(known.data, VERDICT_KEPT))
		return 0;
	if (text_equal(known.data, VERDICT_IGNORED))
		return fail_ignored(repo->backend, err);
	result = probe_conditional_writes(repo->backend, err);
	if (result < 0 && err->code != ERROR_UNSUPPORTED)
		return result;
	verdict = result == 0 ? VERDICT_KEPT : VERDICT_IGNORED;
	if (dir_make(AT_FDCWD, repo->state_dir, 0700, &ignored) == 0)
		(void)file_replace(AT_FDCWD, path, verdict, strlen(verdict), FILE_VOLATILE,
				   &ignored);
	return result;
}
