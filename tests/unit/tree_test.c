#include "store/objects/tree.h"

#include <string.h>

#include "store/objects/reach.h"
#include "store/objects/tree_page.h"
#include "store/objects/xattrs.h"
#include "tests/unit/support/test_store.h"

/* Enough for three levels of pages. */
#define MANY 70000

static const struct meta fifo = { .mode = S_IFIFO | 0600 };

static struct meta directory_of(struct writer *writer, const char *name, const struct meta *entry)
{
	AUTO(tree_builder) struct tree_builder *builder = tree_builder_new(writer);
	struct error err;

	assert_ok(tree_builder_add(builder, name, entry, &err));
	return test_directory(builder);
}

/* Every tenth entry is a directory of one, so entry i has rank i + ceil(i / 10). */
static struct hash commit_many(struct writer *writer, size_t count, size_t without)
{
	AUTO(tree_builder) struct tree_builder *builder = tree_builder_new(writer);
	const struct meta dir = directory_of(writer, "inner", &fifo);
	struct error err;
	struct hash id;

	for (size_t i = 0; i < count; i++) {
		AUTO_FREE char *name = xasprintf("n%06zu", i);

		if (i != without)
			assert_ok(tree_builder_add(builder, name, i % 10 ? &fifo : &dir, &err));
	}

	const struct meta root = test_directory(builder);

	assert_ok(writer_commit(writer, &root, &id, &err));
	return id;
}

static int check_listed(void *context, const struct entry *entry, uint64_t rank, struct error *err)
{
	size_t *next = context;
	AUTO_FREE char *name = xasprintf("n%06zu", *next);

	(void)err;
	assert_string_equal(entry->name, name);
	assert_int_equal(rank, *next + howmany(*next, 10));
	++*next;
	return 0;
}

static void check_directory(struct host *host, size_t count)
{
	AUTO(writer) struct writer *writer = test_writer(host, NULL);
	const struct hash id = commit_many(writer, count, SIZE_MAX);
	AUTO(snapshot) struct snapshot *snapshot = snapshot_open(host->repo, &id);
	struct reading reading = { .snapshot = snapshot };
	size_t next = count / 3;
	struct entry entry;
	struct error err;
	struct meta root;
	uint64_t rank = 0;

	assert_ok(snapshot_root(&reading, &root, &err));
	assert_int_equal(root.subtree.entries, count + howmany(count, 10));
	assert_ok(tree_list(&reading, &root.subtree, next, check_listed, &next, &err));
	assert_int_equal(next, count);
	for (size_t i = 0; i < count; i += 1 + count / 999) {
		AUTO_FREE char *name = xasprintf("n%06zu", i);

		assert_ok(tree_lookup(&reading, &root.subtree, name, &entry.meta, &rank, &err));
		assert_int_equal(rank, i + howmany(i, 10));
		assert_ok(tree_find_rank(&reading, &root.subtree, rank + (i % 10 == 0), &entry,
					 &rank, &err));
		assert_string_equal(entry.name, name);
	}
	assert_int_equal(tree_resolve(&reading, "a", &entry.meta, &err), -ENOENT);
	assert_int_equal(tree_resolve(&reading, "n000001/x", &entry.meta, &err), -ENOENT);
	assert_int_equal(
		tree_find_rank(&reading, &root.subtree, root.subtree.entries, &entry, &rank, &err),
		-ENOENT);
}

static void names_ranks_and_positions_agree(void **state)
{
	AUTO(host) struct host *host = host_open("home", GIB);

	(void)state;
	/* These include sizes at which the last entry ends a page. */
	for (size_t count = 0; count < 330; count += count < 3 ? 1 : 11)
		check_directory(host, count);
	check_directory(host, MANY);
}

static int describe(void *context, const char *path, const struct meta *before,
		    const struct meta *after, struct error *err)
{
	(void)err;
	buf_printf(context, "%s%s%s ", before ? "-" : "", after ? "+" : "", path);
	return strcmp(path, "skipped") == 0 ? TREE_SKIP : 0;
}

static void assert_difference(struct host *host, const struct hash *from, const struct hash *to,
			      const char *expected)
{
	AUTO(snapshot) struct snapshot *before = snapshot_open(host->repo, from);
	AUTO(snapshot) struct snapshot *after = snapshot_open(host->repo, to);
	RELEASE(buf) struct buf text = { 0 };
	struct error err;

	assert_ok(tree_compare(&(struct reading){ .snapshot = before },
			       &(struct reading){ .snapshot = after }, describe, &text, &err));
	assert_string_equal(buf_string(&text), expected);
}

static void a_small_change_writes_and_reads_few_pages(void **state)
{
	AUTO(host) struct host *host = host_open("home", GIB);
	AUTO(writer) struct writer *first = test_writer(host, NULL);
	const struct hash before = commit_many(first, MANY, SIZE_MAX);
	AUTO(writer) struct writer *second = test_writer(host, &before);
	const struct hash after = commit_many(second, MANY, 31230);
	const uint64_t hits = read_stats(host->repo).hits;

	(void)state;
	assert_in_range(writer_stats(second).stored_bytes, 1, 40 * KIB);
	assert_difference(host, &before, &after, "-n031230 -n031230/inner ");
	assert_in_range(read_stats(host->repo).hits - hits, 4, 16);
	assert_difference(host, &after, &before, "+n031230 +n031230/inner ");
	assert_difference(host, &after, &after, "");
}

static struct hash commit_nested(struct host *host, const char *name, unsigned depth)
{
	AUTO(writer) struct writer *writer = test_writer(host, NULL);
	struct meta meta = fifo;
	struct error err;
	struct hash id;

	for (unsigned i = 0; i <= depth; i++)
		meta = directory_of(writer, name, &meta);
	assert_ok(writer_commit(writer, &meta, &id, &err));
	return id;
}

static void a_comparison_follows_a_change_of_type_unless_told_not_to(void **state)
{
	AUTO(host) struct host *host = host_open("home", GIB);
	const struct hash flat = commit_nested(host, "d", 0);
	const struct hash deep = commit_nested(host, "d", 2);
	const struct hash skipped = commit_nested(host, "skipped", 2);

	(void)state;
	assert_difference(host, &flat, &deep, "-+d +d/d +d/d/d ");
	assert_difference(host, &flat, &skipped, "-d +skipped ");
}

static int count_entry(void *count, const char *path, const struct meta *meta, struct error *err)
{
	(void)path, (void)meta, (void)err;
	++*(size_t *)count;
	return 0;
}

static int walk(struct host *host, const struct hash *id, size_t *count)
{
	AUTO(snapshot) struct snapshot *snapshot = snapshot_open(host->repo, id);
	struct reading reading = { .snapshot = snapshot };
	struct error err;
	struct meta root;

	assert_ok(snapshot_root(&reading, &root, &err));
	return tree_walk(&reading, &root.subtree, count_entry, count, &err);
}

static int pass(struct reach *reach, const struct hash *hash, enum reach_role role,
		struct error *err)
{
	(void)reach, (void)hash, (void)role, (void)err;
	return 0;
}

static int reach_all(struct host *host, const struct hash *id)
{
	AUTO(snapshot) struct snapshot *snapshot = snapshot_open(host->repo, id);
	struct reading reading = { .snapshot = snapshot };
	RELEASE(reach) struct reach reach = { .reading = &reading, .visit = pass };
	struct error err;

	return reach_snapshot(&reach, &err);
}

static void depth_is_bounded(void **state)
{
	AUTO(host) struct host *host = host_open("home", GIB);
	const struct hash deepest = commit_nested(host, "d", TREE_DEPTH_MAX);
	const struct hash too_deep = commit_nested(host, "d", TREE_DEPTH_MAX + 1);
	size_t count = 0;

	(void)state;
	assert_int_equal(walk(host, &deepest, &count), 0);
	assert_int_equal(count, TREE_DEPTH_MAX + 1);
	assert_int_equal(walk(host, &too_deep, &count), -EBADMSG);
	assert_int_equal(reach_all(host, &deepest), 0);
	assert_int_equal(reach_all(host, &too_deep), -EBADMSG);
}

static void false_totals_are_refused(void **state)
{
	AUTO(host) struct host *host = host_open("home", GIB);
	AUTO(writer) struct writer *writer = test_writer(host, NULL);
	struct meta liar = directory_of(writer, "a", &fifo);
	size_t count = 0;

	(void)state;
	liar.subtree.entries++;

	const struct hash id = test_commit_one(writer, &liar);

	assert_int_equal(walk(host, &id, &count), -EBADMSG);
}

static void bad_entries_are_neither_written_nor_read(void **state)
{
	static const char *const names[] = { "", ".", "..", "a/b", "../x" };
	AUTO(host) struct host *host = host_open("home", GIB);
	AUTO(writer) struct writer *writer = test_writer(host, NULL);
	AUTO(tree_builder) struct tree_builder *builder = tree_builder_new(writer);
	struct error err;

	(void)state;
	for (size_t i = 0; i <= ARRAY_SIZE(names); i++) {
		const bool bad = i < ARRAY_SIZE(names);
		const char *name = bad ? names[i] : "good";
		RELEASE(buf) struct buf page = { 0 };

		buf_add(&page, "D\0\1", 3);
		encode_bytes(&page, name, strlen(name));
		meta_encode(&page, &fifo);

		AUTO_FREE struct tree_table *table = tree_table_parse(page.data, page.size);

		assert_int_equal(table == NULL, bad);
		assert_int_equal(tree_builder_add(builder, name, &fifo, &err), bad ? -EINVAL : 0);
	}
	assert_int_equal(tree_builder_add(builder, "good", &fifo, &err), -EINVAL);
	assert_int_equal(tree_builder_add(builder, "z", &(struct meta){ .mode = S_IFCHR }, &err),
			 -EINVAL);
}

static void every_field_of_a_meta_survives(void **state)
{
	const struct meta meta = {
		.mode = S_IFREG | 07751,
		.uid = 0,
		.gid = 70000,
		.mtime = { -5, 999999999 },
		.link_id = UINT64_MAX,
		.xattrs = hash_of("x", 1),
		.content = { FILE_SIZE_MAX, CHUNK_SIZE, hash_of("y", 1) },
	};
	RELEASE(buf) struct buf data = { 0 };
	struct meta decoded;

	(void)state;
	meta_encode(&data, &meta);
	for (size_t size = 0; size <= data.size; size++) {
		struct decoder in = { .next = (uint8_t *)data.data, .left = size };

		meta_decode(&in, &decoded);
		assert_int_equal(in.failed, size < data.size);
	}
	assert_true(meta_equal(&meta, &decoded));
}

static void xattrs_stay_sorted_and_bounded(void **state)
{
	RELEASE(buf) struct buf set = { 0 };
	AUTO_FREE void *large = xcalloc(1, XATTRS_SIZE_MAX);
	struct xattr found;

	(void)state;
	assert_int_equal(xattrs_set(&set, "b", "1", 1), 0);
	assert_int_equal(xattrs_set(&set, "a", "", 0), 0);
	assert_int_equal(xattrs_set(&set, "b", "22", 2), 0);
	assert_int_equal(xattrs_set(&set, "c", large, XATTRS_SIZE_MAX), -ENOSPC);
	assert_int_equal(set.size, 8);
	assert_memory_equal(set.data, "a\0\0b\0\00222", 8);
	assert_true(xattrs_find(set.data, set.size, "b", &found) && found.size == 2);
	assert_false(xattrs_find(set.data, set.size - 1, "b", &found));
	assert_false(xattrs_remove(&set, "c"));
	assert_true(xattrs_remove(&set, "a") && xattrs_remove(&set, "b"));
	assert_int_equal(set.size, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		unit_test_in_dir(names_ranks_and_positions_agree),
		unit_test_in_dir(a_small_change_writes_and_reads_few_pages),
		unit_test_in_dir(a_comparison_follows_a_change_of_type_unless_told_not_to),
		unit_test_in_dir(depth_is_bounded),
		unit_test_in_dir(false_totals_are_refused),
		unit_test_in_dir(bad_entries_are_neither_written_nor_read),
		cmocka_unit_test(every_field_of_a_meta_survives),
		cmocka_unit_test(xattrs_stay_sorted_and_bounded),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
