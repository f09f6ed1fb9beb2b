#include "tests/programs/support/fixture.h"

#include <grp.h>

#include "store/util/file.h"
#include "store/util/process.h"
#include "store/util/text.h"
#include "tests/programs/support/dice.h"

int fixture_expect(long result, int errnum, const char *call, const char *file, int line)
{
	const int got = result < 0 ? errno : 0;

	if (got != errnum) {
		print_error("%s: %s, not %s\n", call, strerror(got), strerror(errnum));
		_fail(file, line);
	}
	return (int)result;
}

char *fixture_big(void)
{
	char *data = xmalloc(FIXTURE_BIG);

	dice_fill(&(struct dice){ 1 }, data, FIXTURE_BIG);
	return data;
}

void become(uid_t user)
{
	OK(seteuid(0));
	OK(setgroups(0, NULL));
	OK(setegid(user));
	OK(seteuid(user));
}

static void put_bytes(const char *path, const void *data, size_t size)
{
	const int fd = OK(open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666));

	assert_int_equal(fd_write(fd, data, size), 0);
	OK(close(fd));
}

void put(const char *path, const char *text)
{
	put_bytes(path, text, strlen(text));
}

static struct stat status_at(int dir, const char *path, int flags)
{
	struct stat cached;
	struct statx fresh;

	OK(fstatat(dir, path, &cached, flags));
	OK(statx(dir, path, flags | AT_STATX_FORCE_SYNC, STATX_BASIC_STATS, &fresh));
	assert_int_equal(cached.st_ino, fresh.stx_ino);
	assert_int_equal(cached.st_mode, fresh.stx_mode);
	assert_int_equal(cached.st_nlink, fresh.stx_nlink);
	assert_int_equal(cached.st_size, fresh.stx_size);
	assert_int_equal(cached.st_mtim.tv_sec, fresh.stx_mtime.tv_sec);
	assert_int_equal(cached.st_mtim.tv_nsec, fresh.stx_mtime.tv_nsec);
	return cached;
}

struct stat status_of(const char *path)
{
	return status_at(AT_FDCWD, path, AT_SYMLINK_NOFOLLOW);
}

struct stat status_of_fd(int fd)
{
	return status_at(fd, "", AT_EMPTY_PATH);
}

void assert_fd_holds(int fd, const void *data, size_t size)
{
	AUTO_FREE char *got = xmalloc(size + 1);

	for (int pass = 0; pass < 2; pass++) {
		assert_int_equal(fd_read_at(fd, got, size + 1, 0), size);
		assert_true(memcmp(got, data, size) == 0);
		assert_int_equal(posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED), 0);
	}
	assert_int_equal(status_of_fd(fd).st_size, size);
}

void assert_holds(const char *path, const void *data, size_t size)
{
	AUTO_CLOSE int fd = OK(open(path, O_RDONLY | O_CLOEXEC));

	assert_fd_holds(fd, data, size);
}

void assert_text(const char *path, const char *text)
{
	assert_holds(path, text, strlen(text));
}

void assert_child_succeeds(pid_t child)
{
	assert_int_equal(process_wait(child, -1), 0);
}

int fixture_enter(void **state)
{
	umask(022);
	return chdir(*state);
}

int fixture_leave(void **state)
{
	(void)state;
	become(0);
	return chdir("..");
}

static void prepare(const char *name)
{
	static const char *const paths[] = { "file", "other", "big", "dir/inner",
					     "dir",  "empty", "." };
	const struct timespec times[] = { { FIXTURE_TIME, 0 }, { FIXTURE_TIME, 0 } };
	AUTO_FREE char *big = fixture_big();

	OK(mkdir(name, 0755));
	OK(chdir(name));
	put("file", FIXTURE_TEXT);
	put("other", "other");
	put_bytes("big", big, FIXTURE_BIG);
	OK(mkdir("dir", 0755));
	put("dir/inner", "inner");
	OK(mkdir("empty", 0755));
	if (text_starts_with(name, "listing")) {
		OK(mkdir("many", 0755));
		for (int i = 0; i < FIXTURE_MANY; i++) {
			AUTO_FREE char *path = xasprintf("many/%d", i);

			put(path, "");
		}
	}
	for (size_t i = 0; i < ARRAY_SIZE(paths); i++)
		OK(utimensat(AT_FDCWD, paths[i], times, 0));
	OK(chdir(".."));
}

int fixture_main(const struct CMUnitTest *cases, size_t count, int argc, char **argv)
{
	if (argc != 3 || !(text_equal(argv[1], "prepare") || text_equal(argv[1], "run"))) {
		fprintf(stderr, "usage: %s prepare|run DIR\n", argv[0]);
		return 2;
	}
	if (chdir(argv[2]) < 0) {
		perror(argv[2]);
		return 2;
	}
	if (text_equal(argv[1], "run"))
		return _cmocka_run_group_tests(argv[0], cases, count, NULL, NULL) != 0;
	umask(022);
	for (size_t i = 0; i < count; i++)
		prepare(cases[i].name);
	return 0;
}
