#include "tests/unit/support/test_store.h"

#include <stdio.h>
#include <string.h>

#include "store/objects/content.h"
#include "store/objects/tree.h"
#include "store/util/clock.h"
#include "store/util/file.h"

struct host *host_open(const char *home, uint64_t cache_size)
{
	struct host *host = xcalloc(1, sizeof(*host));
	struct error err;

	host->settings = (struct settings){
		.home = path_absolute(home),
		.store = path_absolute("store"),
		.cache_size = cache_size,
		.store_timeout_ms = MINUTE_MS,
		.pin_ms = HOUR_MS,
	};
	assert_ok(repo_open(&host->settings, &host->repo, &err));
	assert_ok(repo_check(host->repo, REPO_WRITE, &err));
	return host;
}

void host_close(struct host *host)
{
	if (!host)
		return;
	repo_close(host->repo);
	settings_release(&host->settings);
	free(host);
}

uint64_t host_requests(const struct host *host)
{
	return backend_stats(host->repo->backend).requests;
}

/* SplitMix64. */
static uint64_t seeded_next(uint64_t *seed)
{
	uint64_t value = *seed += UINT64_C(0x9e3779b97f4a7c15);

	value = (value ^ value >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
	value = (value ^ value >> 27) * UINT64_C(0x94d049bb133111eb);
	return value ^ value >> 31;
}

void seeded_fill(uint64_t *seed, void *out, size_t size)
{
	for (size_t at = 0; at < size; at += sizeof(uint64_t)) {
		const uint64_t value = seeded_next(seed);

		memcpy((char *)out + at, &value, MIN(sizeof(value), size - at));
	}
}

uint64_t seeded_below(uint64_t *seed, uint64_t bound)
{
	return seeded_next(seed) % bound;
}

struct writer *test_writer(struct host *host, const struct hash *parent)
{
	struct writer *writer = NULL;
	struct error err;

	assert_ok(writer_new(host->repo, parent, parent != NULL, &writer, &err));
	return writer;
}

struct meta test_file(struct writer *writer, const void *data, size_t size)
{
	AUTO(content_builder) struct content_builder *builder = content_builder_new(writer);
	struct meta meta = { .mode = S_IFREG | 0644 };
	struct error err;

	assert_ok(content_builder_add(builder, data, size, &err));
	assert_ok(content_builder_finish(builder, &meta.content, &err));
	return meta;
}

struct meta test_directory(struct tree_builder *builder)
{
	struct meta meta = { .mode = S_IFDIR | 0755 };
	struct error err;

	assert_ok(tree_builder_finish(builder, &meta.subtree, &err));
	return meta;
}

static struct hash commit(struct writer *writer, struct tree_builder *builder)
{
	const struct meta root = test_directory(builder);
	struct error err;
	struct hash id;

	assert_ok(writer_commit(writer, &root, &id, &err));
	return id;
}

struct hash test_commit_one(struct writer *writer, const struct meta *entry)
{
	AUTO(tree_builder) struct tree_builder *builder = tree_builder_new(writer);
	struct error err;

	assert_ok(tree_builder_add(builder, "entry", entry, &err));
	return commit(writer, builder);
}

static void fill_file(size_t number, uint64_t seed, void *out, size_t size)
{
	seed = seed << 32 | number;
	seeded_fill(&seed, out, size);
}

struct hash test_commit_files(struct writer *writer, size_t count, size_t size, uint64_t seed)
{
	AUTO(tree_builder) struct tree_builder *builder = tree_builder_new(writer);
	AUTO_FREE void *data = xmalloc(size);
	struct error err;

	for (size_t i = 0; i < count; i++) {
		AUTO_FREE char *name = xasprintf("f%06zu", i);

		fill_file(i, seed, data, size);

		const struct meta file = test_file(writer, data, size);

		assert_ok(tree_builder_add(builder, name, &file, &err));
	}
	return commit(writer, builder);
}

int test_read_file(struct reading *reading, size_t number, uint64_t seed, struct error *err)
{
	AUTO_FREE char *name = xasprintf("f%06zu", number);
	RELEASE(buf) struct buf actual = { 0 };
	struct meta file;

	TRY(tree_resolve(reading, name, &file, err));
	TRY(content_read_all(reading, &file.content, GIB, &actual, err));

	AUTO_FREE void *expected = xmalloc(actual.size);

	fill_file(number, seed, expected, actual.size);
	assert_true(actual.size > 0 && memcmp(actual.data, expected, actual.size) == 0);
	return 0;
}

size_t test_count_keys(const char *directory)
{
	AUTO_FREE char *path = xasprintf("store/%s", directory);
	RELEASE(strvec) struct strvec names = { 0 };
	struct error ignored;

	dir_list(AT_FDCWD, path, &names, &ignored);
	return names.count;
}
