/* A directory store in the working directory, as one or more hosts see it. */
#pragma once

#include "store/objects/content_builder.h"
#include "store/objects/tree_builder.h"
#include "tests/unit/support/unit.h"

/* Fails the test with the message in `err`. */
#define assert_ok(call)                              \
	do {                                         \
		if ((call) < 0) {                    \
			fail_msg("%s", err.message); \
			abort();                     \
		}                                    \
	} while (0)

struct host {
	struct settings settings;
	struct repo *repo;
};

/* `home` is a directory's name. */
struct host *host_open(const char *home, uint64_t cache_size);
void host_close(struct host *host);
DEFINE_AUTO(host, host_close)
uint64_t host_requests(const struct host *host);

/* The same bytes for the same seed, which do not compress. */
void seeded_fill(uint64_t *seed, void *out, size_t size);
uint64_t seeded_below(uint64_t *seed, uint64_t bound);

struct writer *test_writer(struct host *host, const struct hash *parent);
struct meta test_file(struct writer *writer, const void *data, size_t size);
struct meta test_directory(struct tree_builder *builder);
/* Commits a directory whose only entry is called "entry". */
struct hash test_commit_one(struct writer *writer, const struct meta *entry);
/* Files f000000, f000001 and so on, of `size` bytes that follow from `seed` and their number. */
struct hash test_commit_files(struct writer *writer, size_t count, size_t size, uint64_t seed);
/* Reads one of those, and fails the test if it gets the wrong bytes. */
int test_read_file(struct reading *reading, size_t number, uint64_t seed, struct error *err);
/* Keys of the store under "packs", "pins" and the like. */
size_t test_count_keys(const char *directory);
