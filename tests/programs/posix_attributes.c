/* POSIX cases for times, owners, permissions and xattrs. See support/fixture.h for the usage. */
#include <sys/xattr.h>

#include "store/util/clock.h"
#include "tests/programs/support/fixture.h"

#define OWNER 1001
#define STRANGER 1002
/* Longer than a tick of the kernel's coarse clock. */
#define TICK_MS 12

enum touched {
	NEITHER = 0,
	CTIME = 1,
	MTIME = 2,
	BOTH = CTIME | MTIME
};

static bool later(struct timespec a, struct timespec b)
{
	return a.tv_sec > b.tv_sec || (a.tv_sec == b.tv_sec && a.tv_nsec > b.tv_nsec);
}

static enum touched touched_since(int fd, const struct stat *before)
{
	const struct stat now = status_of_fd(fd);

	assert_false(later(before->st_ctim, now.st_ctim));
	return (later(now.st_ctim, before->st_ctim) ? CTIME : NEITHER) |
	       (memcmp(&now.st_mtim, &before->st_mtim, sizeof(now.st_mtim)) != 0 ? MTIME : NEITHER);
}

/* Asserts which times of the file that is now at `path` are moved by `call`. */
#define TOUCHES(which, path, call)                                          \
	do {                                                                \
		AUTO_CLOSE int watched = OK(open((path), O_PATH));          \
		const struct stat before = status_of_fd(watched);           \
		clock_sleep_ms(TICK_MS);                                    \
		OK(call);                                                   \
		assert_int_equal(touched_since(watched, &before), (which)); \
	} while (0)

static int open_and_close(const char *path, int flags)
{
	const int fd = open(path, flags, 0666);

	return fd < 0 ? fd : close(fd);
}

static int set_mtime(const char *path, time_t seconds, long nanoseconds)
{
	const struct timespec times[] = { { .tv_nsec = UTIME_OMIT }, { seconds, nanoseconds } };

	return utimensat(AT_FDCWD, path, times, 0);
}

DEFINE_CASE(times_keep_nanoseconds)
{
	static const struct timespec times[] = {
		{ 1234567890, 123456789 }, { 0, 0 }, { -1, 999999999 }, { 10000000000, 1 }
	};

	assert_int_equal(status_of("file").st_mtime, FIXTURE_TIME);
	for (size_t i = 0; i < ARRAY_SIZE(times); i++) {
		OK(set_mtime("file", times[i].tv_sec, times[i].tv_nsec));
		assert_int_equal(status_of("file").st_mtim.tv_sec, times[i].tv_sec);
		assert_int_equal(status_of("file").st_mtim.tv_nsec, times[i].tv_nsec);
	}
}

DEFINE_CASE(time_set_after_a_write_lasts_through_close)
{
	const int fd = OK(open("file", O_WRONLY));

	OK(write(fd, "x", 1));
	OK(set_mtime("file", 5, 0));
	OK(fsync(fd));
	OK(close(fd));
	assert_int_equal(status_of("file").st_mtime, 5);
}

DEFINE_CASE(content_changes_move_both_times)
{
	AUTO_CLOSE int fd = OK(open("file", O_RDWR));

	TOUCHES(BOTH, "file", write(fd, "x", 1));
	TOUCHES(BOTH, "file", ftruncate(fd, 3));
	TOUCHES(BOTH, "file", ftruncate(fd, 3));
	TOUCHES(BOTH, "file", fallocate(fd, 0, 0, 100));
	TOUCHES(BOTH, "file", fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, 1));
	TOUCHES(BOTH, "big", truncate("big", 1));
	TOUCHES(BOTH, "other", open_and_close("other", O_WRONLY | O_TRUNC));
	TOUCHES(BOTH, "other", open_and_close("other", O_WRONLY | O_TRUNC));
	TOUCHES(BOTH, "dir/inner", utimensat(AT_FDCWD, "dir/inner", NULL, 0));
}

DEFINE_CASE(attribute_changes_move_the_ctime)
{
	const struct timespec atime_alone[] = { { 1, 0 }, { .tv_nsec = UTIME_OMIT } };

	TOUCHES(CTIME, "file", chmod("file", 0600));
	TOUCHES(CTIME, "file", chown("file", OWNER, OWNER));
	TOUCHES(CTIME, "file", utimensat(AT_FDCWD, "file", atime_alone, 0));
	TOUCHES(CTIME, "file", setxattr("file", "user.a", "", 0, 0));
	TOUCHES(CTIME, "file", removexattr("file", "user.a"));
	TOUCHES(CTIME, "file", link("file", "twin"));
	TOUCHES(CTIME, "file", unlink("twin"));
	TOUCHES(CTIME, "file", rename("file", "dir/file"));
	OK(link("other", "twin"));
	TOUCHES(CTIME, "other", rename("big", "twin"));
	TOUCHES(CTIME, "dir", rename("dir", "empty/dir"));
}

DEFINE_CASE(entry_changes_move_the_directorys_times)
{
	TOUCHES(BOTH, "dir", open_and_close("dir/new", O_WRONLY | O_CREAT));
	TOUCHES(BOTH, "dir", mkdir("dir/sub", 0755));
	TOUCHES(BOTH, "dir", rmdir("dir/sub"));
	TOUCHES(BOTH, "dir", mkfifo("dir/fifo", 0644));
	TOUCHES(BOTH, "dir", link("file", "dir/twin"));
	TOUCHES(BOTH, "dir", unlink("dir/twin"));
	TOUCHES(BOTH, "dir", rename("dir/new", "new"));
	TOUCHES(BOTH, "dir", rename("new", "dir/inner"));
}

DEFINE_CASE(other_calls_move_no_time)
{
	AUTO_CLOSE int fd = OK(open("file", O_RDWR));
	char byte = 0;

	TOUCHES(NEITHER, "file", read(fd, &byte, 1));
	TOUCHES(NEITHER, "file", write(fd, "", 0));
	TOUCHES(NEITHER, "file", fsync(fd));
	TOUCHES(NEITHER, "file", open_and_close("file", O_WRONLY | O_CREAT));
	TOUCHES(NEITHER, "dir", truncate("dir/inner", 0));
	TOUCHES(NEITHER, "dir/inner", rename("dir", "moved"));
	TOUCHES(NEITHER, ".", mkdir("moved/sub", 0755));
}

DEFINE_CASE(umask_shapes_new_modes)
{
	umask(027);
	put("new", "");
	OK(mkdir("sub", 0777));
	OK(mkfifo("fifo", 0666));
	assert_int_equal(status_of("new").st_mode, S_IFREG | 0640);
	assert_int_equal(status_of("sub").st_mode, S_IFDIR | 0750);
	assert_int_equal(status_of("fifo").st_mode, S_IFIFO | 0640);
	OK(chmod("new", 0777));
	assert_int_equal(status_of("new").st_mode, S_IFREG | 0777);
}

DEFINE_CASE(new_files_belong_to_their_maker)
{
	OK(chmod("empty", 0777));
	become(OWNER);
	put("empty/new", "");
	OK(mkdir("empty/sub", 0700));
	put("empty/sub/new", "");
	assert_int_equal(status_of("empty/new").st_uid, OWNER);
	assert_int_equal(status_of("empty/sub").st_gid, OWNER);
}

DEFINE_CASE(only_the_owner_changes_attributes)
{
	OK(chown("file", OWNER, STRANGER));
	assert_int_equal(status_of("file").st_uid, OWNER);
	assert_int_equal(status_of("file").st_gid, STRANGER);
	become(STRANGER);
	FAILS(EPERM, chmod("file", 0666));
	FAILS(EPERM, chown("file", STRANGER, (gid_t)-1));
	FAILS(EPERM, set_mtime("file", 1, 0));
	FAILS(EACCES, utimensat(AT_FDCWD, "file", NULL, 0));
	FAILS(EACCES, setxattr("file", "user.a", "", 0, 0));
	become(OWNER);
	OK(chmod("file", 0666));
	OK(chown("file", (uid_t)-1, OWNER));
	FAILS(EPERM, chown("file", STRANGER, (gid_t)-1));
	FAILS(EPERM, chown("file", (uid_t)-1, 0));
	become(STRANGER);
	OK(utimensat(AT_FDCWD, "file", NULL, 0));
}

DEFINE_CASE(modes_guard_files)
{
	OK(chown("file", 0, OWNER));
	OK(chmod("file", 0640));
	OK(chmod("other", 0));
	assert_text("other", "other");
	FAILS(EACCES, access("file", X_OK));
	become(OWNER);
	assert_text("file", FIXTURE_TEXT);
	FAILS(EACCES, open("file", O_WRONLY));
	FAILS(EACCES, truncate("file", 0));
	become(STRANGER);
	FAILS(EACCES, open("file", O_RDONLY));
}

DEFINE_CASE(modes_guard_directories)
{
	become(STRANGER);
	assert_text("dir/inner", "inner");
	FAILS(EACCES, mkdir("dir/new", 0755));
	FAILS(EACCES, unlink("dir/inner"));
	FAILS(EACCES, rename("dir/inner", "dir/new"));
	become(0);
	OK(chmod("dir", 0711));
	become(STRANGER);
	FAILS(EACCES, open("dir", O_RDONLY));
	assert_text("dir/inner", "inner");
	become(0);
	OK(chmod("dir", 0700));
	become(STRANGER);
	FAILS(EACCES, open("dir/inner", O_PATH));
}

/* git writes its objects this way. */
DEFINE_CASE(descriptor_outlasts_its_permission)
{
	OK(chown("empty", OWNER, OWNER));
	become(OWNER);

	AUTO_CLOSE int fd = OK(open("empty/object", O_RDWR | O_CREAT, 0444));

	OK(write(fd, "abcd", 4));
	OK(fchmod(fd, 0));
	OK(ftruncate(fd, 3));
	assert_fd_holds(fd, "abc", 3);
	FAILS(EACCES, open("empty/object", O_RDONLY));
	OK(unlink("empty/object"));
}

DEFINE_CASE(sticky_bit_guards_entries)
{
	OK(chmod("empty", 01777));
	assert_int_equal(status_of("empty").st_mode, S_IFDIR | 01777);
	become(OWNER);
	put("empty/mine", "mine");
	OK(mkdir("empty/sub", 0777));
	become(STRANGER);
	put("empty/theirs", "theirs");
	FAILS(EPERM, unlink("empty/mine"));
	FAILS(EPERM, rmdir("empty/sub"));
	FAILS(EPERM, rename("empty/mine", "empty/taken"));
	FAILS(EPERM, rename("empty/theirs", "empty/mine"));
	OK(unlink("empty/theirs"));
	become(OWNER);
	OK(unlink("empty/mine"));
}

DEFINE_CASE(write_and_chown_drop_the_setuid_bit)
{
	OK(chmod("file", 06777));
	OK(chmod("big", 06777));
	OK(chmod("other", 06755));
	OK(chown("other", OWNER, OWNER));
	assert_int_equal(status_of("other").st_mode, S_IFREG | 0755);
	become(STRANGER);

	AUTO_CLOSE int fd = OK(open("file", O_WRONLY));

	OK(write(fd, "x", 1));
	assert_int_equal(status_of("file").st_mode, S_IFREG | 0777);
	OK(truncate("big", 1));
	assert_int_equal(status_of("big").st_mode, S_IFREG | 0777);
}

DEFINE_CASE(xattrs_are_set_listed_and_removed)
{
	char got[16];

	FAILS(ENODATA, getxattr("file", "user.a", got, sizeof(got)));
	FAILS(ENODATA, setxattr("file", "user.a", "x", 1, XATTR_REPLACE));
	OK(setxattr("file", "user.a", "x\0y", 3, XATTR_CREATE));
	FAILS(EEXIST, setxattr("file", "user.a", "x", 1, XATTR_CREATE));
	assert_int_equal(getxattr("file", "user.a", NULL, 0), 3);
	FAILS(ERANGE, getxattr("file", "user.a", got, 2));
	assert_int_equal(getxattr("file", "user.a", got, sizeof(got)), 3);
	assert_memory_equal(got, "x\0y", 3);
	assert_int_equal(listxattr("file", NULL, 0), sizeof("user.a"));
	FAILS(ERANGE, listxattr("file", got, 2));
	assert_int_equal(listxattr("file", got, sizeof(got)), sizeof("user.a"));
	assert_string_equal(got, "user.a");
	OK(removexattr("file", "user.a"));
	FAILS(ENODATA, removexattr("file", "user.a"));
	assert_int_equal(listxattr("file", got, sizeof(got)), 0);
	assert_text("file", FIXTURE_TEXT);
}

DEFINE_CASE(xattrs_belong_to_the_inode)
{
	char value[3000] = "";

	OK(setxattr("dir", "user.empty", "", 0, 0));
	OK(setxattr("file", "user.large", value, sizeof(value), 0));
	OK(link("file", "twin"));
	put("file", "rewritten");
	OK(rename("dir", "moved"));
	assert_int_equal(getxattr("twin", "user.large", value, sizeof(value)), sizeof(value));
	assert_int_equal(getxattr("moved", "user.empty", value, sizeof(value)), 0);
	FAILS(EOPNOTSUPP, setxattr("file", "unknown.a", "", 0, 0));
}

int main(int argc, char **argv)
{
	const struct CMUnitTest cases[] = {
		CASE(times_keep_nanoseconds),
		CASE(time_set_after_a_write_lasts_through_close),
		CASE(content_changes_move_both_times),
		CASE(attribute_changes_move_the_ctime),
		CASE(entry_changes_move_the_directorys_times),
		CASE(other_calls_move_no_time),
		CASE(umask_shapes_new_modes),
		CASE(new_files_belong_to_their_maker),
		CASE(only_the_owner_changes_attributes),
		CASE(modes_guard_files),
		CASE(modes_guard_directories),
		CASE(descriptor_outlasts_its_permission),
		CASE(sticky_bit_guards_entries),
		CASE(write_and_chown_drop_the_setuid_bit),
		CASE(xattrs_are_set_listed_and_removed),
		CASE(xattrs_belong_to_the_inode),
	};

	return fixture_main(cases, ARRAY_SIZE(cases), argc, argv);
}
