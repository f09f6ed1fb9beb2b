/*
 * snapshot_dump NAME|ID
 *
 * Prints a snapshot as it is stored, one entry a line, without a mount: path, mode, mtime, and then
 * a file's size and SHA-256 or a link's target, and the hard link number and xattr names if any.
 */
#include <inttypes.h>
#include <stdio.h>

#include "store/objects/content.h"
#include "store/objects/tree.h"
#include "store/objects/xattrs.h"
#include "store/records/name.h"
#include "store/util/text.h"

static int describe(struct reading *reading, const struct meta *meta, struct buf *line,
		    struct error *err)
{
	RELEASE(buf) struct buf data = { 0 };
	AUTO(object) struct object *set = NULL;
	struct xattr xattr;

	if (S_ISREG(meta->mode) || S_ISLNK(meta->mode))
		TRY(content_read_all(reading, &meta->content, GIB, &data, err));

	const struct hash hash = hash_of(buf_string(&data), data.size);

	if (S_ISREG(meta->mode))
		buf_printf(line, "\t%zu\t%s%s", data.size, hash_hex(&hash).text,
			   meta->content.allocated < data.size ? "\tsparse" : "");
	if (S_ISLNK(meta->mode))
		buf_printf(line, "\t%s", buf_string(&data));
	if (meta->link_id)
		buf_printf(line, "\tlink=%" PRIu64, meta->link_id);
	if (!hash_is_zero(&meta->xattrs))
		TRY(object_get(reading, &meta->xattrs, &set, err));
	for (size_t at = 0; set && xattrs_next(set->data, set->size, &at, &xattr);)
		buf_printf(line, "\t%s=%.*s", xattr.name, (int)xattr.size,
			   (const char *)xattr.value);
	return 0;
}

static int print_entry(void *reading, const char *path, const struct meta *meta, struct error *err)
{
	RELEASE(buf) struct buf line = { 0 };

	text_add_printable(&line, path);
	buf_printf(&line, "\t%" PRIo32 "\t%jd.%09ld", meta->mode, (intmax_t)meta->mtime.tv_sec,
		   meta->mtime.tv_nsec);
	TRY(describe(reading, meta, &line, err));
	puts(line.data);
	return 0;
}

static int dump(const char *name, struct error *err)
{
	RELEASE(settings) struct settings settings = { 0 };
	AUTO(repo) struct repo *repo = NULL;
	RELEASE(snapshot_summary) struct snapshot_summary summary = { 0 };
	struct meta root;

	TRY(settings_load(&settings, err));
	TRY(repo_open(&settings, &repo, err));
	TRY(name_resolve(repo, name, &summary, err));

	AUTO(snapshot) struct snapshot *snapshot = snapshot_open(repo, &summary.id);
	struct reading reading = { .snapshot = snapshot };

	TRY(snapshot_root(&reading, &root, err));
	return tree_walk(&reading, &root.subtree, print_entry, &reading, err);
}

int main(int argc, char **argv)
{
	struct error err = { .message = "usage: snapshot_dump NAME|ID" };

	if (argc == 2 && dump(argv[1], &err) == 0)
		return 0;
	fprintf(stderr, "snapshot_dump: %s\n", err.message);
	return 1;
}
