/*
 * Fills a directory with a seeded random tree of what a snapshot keeps: names of any bytes, empty
 * and wide directories, the executable bit, mtimes, and files that end around the edges of chunks.
 *
 *	random_tree SEED ENTRIES DIR
 */
#include <stdio.h>
#include <string.h>

#include "store/objects/meta.h"
#include "store/util/file.h"
#include "store/util/text.h"
#include "tests/programs/support/dice.h"

#define FILE_MAX (4 * CHUNK_SIZE)
/* Paths stay within PATH_MAX, so that ordinary tools can compare the tree. */
#define DEPTH_MAX 8

static void choose_name(struct dice *dice, uint64_t serial, char *name)
{
	const size_t prefix = (size_t)snprintf(name, NAME_MAX, "%ju-", (uintmax_t)serial);
	const size_t length = prefix + dice_size(dice, NAME_MAX - prefix);

	dice_fill(dice, name + prefix, length - prefix);
	for (size_t i = prefix; i < length; i++)
		if (name[i] == '/' || name[i] == '\0')
			name[i] = '.';
	name[length] = '\0';
}

static int make_file(struct dice *dice, int dir, const char *name)
{
	static const size_t edges[] = { 0, CHUNK_SIZE - 1, CHUNK_SIZE, CHUNK_SIZE + 1 };
	const size_t limit = dice_one_in(dice, 10) ? FILE_MAX : 8 * KIB;
	const size_t size = dice_one_in(dice, 20) ? DICE_PICK(dice, edges) : dice_size(dice, limit);
	AUTO_FREE char *data = xcalloc(size + 1, 1);
	AUTO_CLOSE int fd = openat(dir, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
				   dice_one_in(dice, 4) ? 0755 : 0644);
	size_t filled = 0;

	if (fd < 0)
		return -errno;
	/* A tail of zeros makes holes, and a common seed makes equal chunks. */
	filled = dice_one_in(dice, 5) ? size / 8 : size;
	dice_fill(dice_one_in(dice, 5) ? &(struct dice){ 0 } : dice, data, filled);
	return fd_write(fd, data, size);
}

static int fill(struct dice *dice, int dir, uint64_t entries, int depth);

static int make_dir(struct dice *dice, int parent, const char *name, uint64_t entries, int depth)
{
	if (mkdirat(parent, name, 0755) < 0)
		return -errno;

	AUTO_CLOSE int dir = openat(parent, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	return dir < 0 ? -errno : fill(dice, dir, entries, depth);
}

static int fill(struct dice *dice, int dir, uint64_t entries, int depth)
{
	while (entries > 0) {
		struct timespec times[] = { { .tv_nsec = UTIME_OMIT }, { 0 } };
		char name[NAME_MAX + 1];

		choose_name(dice, entries, name);
		if (depth < DEPTH_MAX && dice_one_in(dice, 6)) {
			const uint64_t taken = dice_size(dice, entries);

			TRY(make_dir(dice, dir, name, taken - 1, depth + 1));
			entries -= taken;
		} else {
			TRY(make_file(dice, dir, name));
			entries--;
		}
		times[1].tv_sec = (time_t)dice_below(dice, INT32_MAX / 2);
		times[1].tv_nsec = (long)dice_below(dice, 1000000000);
		if (utimensat(dir, name, times, 0) < 0)
			return -errno;
	}
	return 0;
}

int main(int argc, char **argv)
{
	struct dice dice = { 0 };
	struct error err;
	uint64_t entries = 0;
	int result = 0;

	if (argc != 4 || text_parse_count(argv[1], &dice.state, &err) < 0 ||
	    text_parse_count(argv[2], &entries, &err) < 0) {
		fprintf(stderr, "usage: %s SEED ENTRIES DIR\n", argv[0]);
		return 2;
	}
	umask(022);
	result = make_dir(&dice, AT_FDCWD, argv[3], entries, 0);
	if (result < 0)
		fprintf(stderr, "%s: %s\n", argv[3], strerror(-result));
	return result < 0;
}
