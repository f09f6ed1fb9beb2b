/* POSIX cases for names, links and listings. See support/fixture.h for the usage. */
#include <dirent.h>
#include <sys/socket.h>
#include <sys/statvfs.h>
#include <sys/un.h>

#include "store/util/text.h"
#include "tests/programs/support/fixture.h"

static int rename_with(const char *from, const char *to, unsigned flags)
{
	return renameat2(AT_FDCWD, from, AT_FDCWD, to, flags);
}

DEFINE_CASE(rename_replaces_a_file)
{
	const ino_t moved = status_of("file").st_ino;
	AUTO_CLOSE int replaced = OK(open("other", O_RDONLY));

	OK(rename("file", "other"));
	FAILS(ENOENT, access("file", F_OK));
	assert_text("other", FIXTURE_TEXT);
	assert_int_equal(status_of("other").st_ino, moved);
	assert_fd_holds(replaced, "other", 5);
	assert_int_equal(status_of_fd(replaced).st_nlink, 0);
}

DEFINE_CASE(rename_replaces_only_an_empty_directory)
{
	FAILS(ENOTEMPTY, rename("empty", "dir"));
	FAILS(EISDIR, rename("file", "empty"));
	FAILS(ENOTDIR, rename("dir", "file"));
	FAILS(EINVAL, rename("dir", "dir/below"));
	OK(rename("dir", "empty"));
	assert_text("empty/inner", "inner");
	assert_int_equal(status_of(".").st_nlink, 3);
}

DEFINE_CASE(rename_noreplace)
{
	FAILS(EEXIST, rename_with("file", "dir/inner", RENAME_NOREPLACE));
	FAILS(EEXIST, rename_with("dir", "empty", RENAME_NOREPLACE));
	OK(rename_with("file", "dir/new", RENAME_NOREPLACE));
	assert_text("dir/inner", "inner");
	assert_text("dir/new", FIXTURE_TEXT);
}

DEFINE_CASE(rename_exchanges_a_file_and_a_directory)
{
	FAILS(ENOENT, rename_with("file", "missing", RENAME_EXCHANGE));
	FAILS(EINVAL, rename_with("dir", "dir/inner", RENAME_EXCHANGE));
	OK(rename_with("empty", "dir/inner", RENAME_EXCHANGE));
	assert_text("empty", "inner");
	assert_true(S_ISDIR(status_of("dir/inner").st_mode));
	assert_int_equal(status_of(".").st_nlink, 3);
	assert_int_equal(status_of("dir").st_nlink, 3);
}

DEFINE_CASE(rename_between_links_of_one_file_does_nothing)
{
	OK(link("file", "twin"));
	OK(rename("file", "twin"));
	assert_int_equal(status_of("file").st_nlink, 2);
	assert_text("twin", FIXTURE_TEXT);
}

DEFINE_CASE(open_directory_follows_its_rename)
{
	AUTO_CLOSE int dir = OK(open("dir", O_RDONLY | O_DIRECTORY));

	OK(rename("dir", "empty/moved"));
	OK(mkdirat(dir, "made", 0755));
	OK(access("empty/moved/made", F_OK));
	OK(faccessat(dir, "../moved/inner", F_OK, 0));
}

DEFINE_CASE(hard_links_share_everything)
{
	OK(link("file", "dir/twin"));
	FAILS(EEXIST, link("file", "other"));
	FAILS(EPERM, link("dir", "dir2"));
	assert_int_equal(status_of("dir/twin").st_ino, status_of("file").st_ino);
	assert_int_equal(status_of("file").st_nlink, 2);
	put("dir/twin", "new");
	OK(chmod("dir/twin", 0600));
	assert_text("file", "new");
	assert_int_equal(status_of("file").st_mode, S_IFREG | 0600);
	OK(unlink("file"));
	assert_int_equal(status_of("dir/twin").st_nlink, 1);
	assert_text("dir/twin", "new");
}

DEFINE_CASE(directories_count_their_subdirectories)
{
	assert_int_equal(status_of(".").st_nlink, 4);
	assert_int_equal(status_of("dir").st_nlink, 2);
	OK(mkdir("dir/sub", 0755));
	assert_int_equal(status_of("dir").st_nlink, 3);
	OK(rename("dir/sub", "empty/sub"));
	assert_int_equal(status_of("dir").st_nlink, 2);
	assert_int_equal(status_of("empty").st_nlink, 3);
	FAILS(ENOTEMPTY, rmdir("empty"));
	FAILS(ENOTEMPTY, rmdir("dir"));
	OK(rmdir("empty/sub"));
	assert_int_equal(status_of("empty").st_nlink, 2);
}

DEFINE_CASE(unlinked_file_stays_usable)
{
	AUTO_FREE char *want = fixture_big();
	AUTO_CLOSE int fd = OK(open("big", O_RDWR));
	AUTO_FREE char *by_proc = xasprintf("/proc/self/fd/%d", fd);

	OK(unlink("big"));
	put("big", "a newcomer");
	assert_int_equal(status_of_fd(fd).st_nlink, 0);
	OK(pwrite(fd, "x", 1, CHUNK_SIZE));
	want[CHUNK_SIZE] = 'x';
	OK(ftruncate(fd, FIXTURE_BIG - 200));
	OK(fchmod(fd, 0600));
	OK(fsync(fd));
	assert_fd_holds(fd, want, FIXTURE_BIG - 200);
	assert_holds(by_proc, want, FIXTURE_BIG - 200);
	assert_text("big", "a newcomer");
}

DEFINE_CASE(removed_directory_takes_no_entries)
{
	AUTO_CLOSE int dir = OK(open("empty", O_RDONLY | O_DIRECTORY));

	OK(rmdir("empty"));
	assert_int_equal(status_of_fd(dir).st_nlink, 0);
	FAILS(ENOENT, mkdirat(dir, "new", 0755));
	OK(fsync(dir));
}

DEFINE_CASE(inode_number_lasts_through_the_first_write)
{
	const ino_t file = status_of("big").st_ino;
	const ino_t dir = status_of("dir").st_ino;
	AUTO_CLOSE int reader = OK(open("big", O_RDONLY));

	put("big", "new");
	put("dir/new", "");
	assert_int_equal(status_of("big").st_ino, file);
	assert_int_equal(status_of("dir").st_ino, dir);
	assert_fd_holds(reader, "new", 3);
}

DEFINE_CASE(equal_content_is_not_one_file)
{
	put("dir/inner", "changed");
	assert_text("../hard_links_share_everything/dir/inner", "inner");
	assert_int_not_equal(status_of("other").st_ino,
			     status_of("../hard_links_share_everything/other").st_ino);
}

DEFINE_CASE(names_are_255_bytes_of_any_kind)
{
	char name[NAME_MAX + 2] = "";
	struct statvfs status;

	for (int i = 0; i < NAME_MAX; i++)
		name[i] = (char)(i + 1 == '/' ? 'x' : i + 1);
	put(name, "long");
	assert_text(name, "long");
	name[NAME_MAX] = 'x';
	FAILS(ENAMETOOLONG, access(name, F_OK));
	FAILS(ENAMETOOLONG, mkdir(name, 0755));
	FAILS(ENAMETOOLONG, open(name, O_WRONLY | O_CREAT, 0644));
	FAILS(ENAMETOOLONG, rename("file", name));
	FAILS(ENAMETOOLONG, link("file", name));
	OK(statvfs(".", &status));
	assert_int_equal(status.f_namemax, NAME_MAX);
}

DEFINE_CASE(names_are_not_folded)
{
	put("File", "upper case");
	put("\xc3\xa9", "composed");
	put("e\xcc\x81", "decomposed");
	assert_text("file", FIXTURE_TEXT);
	assert_text("\xc3\xa9", "composed");
}

DEFINE_CASE(fifo_carries_bytes)
{
	char got[4] = "";

	OK(mkfifo("fifo", 0640));
	assert_int_equal(status_of("fifo").st_mode, S_IFIFO | 0640);

	AUTO_CLOSE int reader = OK(open("fifo", O_RDONLY | O_NONBLOCK));
	AUTO_CLOSE int writer = OK(open("fifo", O_WRONLY));

	OK(write(writer, "abc", 3));
	OK(read(reader, got, 3));
	assert_string_equal(got, "abc");
}

DEFINE_CASE(socket_takes_connections)
{
	const struct sockaddr_un address = { AF_UNIX, "socket" };
	const struct sockaddr *generic = (const struct sockaddr *)&address;
	AUTO_CLOSE int server = OK(socket(AF_UNIX, SOCK_STREAM, 0));
	AUTO_CLOSE int client = OK(socket(AF_UNIX, SOCK_STREAM, 0));

	OK(bind(server, generic, sizeof(address)));
	OK(listen(server, 1));
	assert_true(S_ISSOCK(status_of("socket").st_mode));
	FAILS(EADDRINUSE, bind(client, generic, sizeof(address)));
	OK(connect(client, generic, sizeof(address)));
	OK(unlink("socket"));
}

/* The N of an entry many/N, or -1 for any other. */
static int number_of(const struct dirent *entry)
{
	char *end = NULL;
	const long number = strtol(entry->d_name, &end, 10);

	return *end || number >= FIXTURE_MANY ? -1 : (int)number;
}

static DIR *open_many(void)
{
	DIR *dir = opendir("many");

	assert_non_null(dir);
	return dir;
}

DEFINE_CASE(listing_while_each_entry_is_removed)
{
	DIR *dir = open_many();
	int removed = 0;

	for (const struct dirent *entry; (entry = readdir(dir));)
		if (number_of(entry) >= 0)
			removed += 1 + OK(unlinkat(dirfd(dir), entry->d_name, 0));
	closedir(dir);
	assert_int_equal(removed, FIXTURE_MANY);
	OK(rmdir("many"));
}

/* Removes an odd entry, adds a new one and writes to an even one, all far from each other. */
static void disturb(int turn)
{
	const int even = turn * 37 % (FIXTURE_MANY / 2) * 2;
	AUTO_FREE char *kept = xasprintf("many/%d", even);
	AUTO_FREE char *removed = xasprintf("many/%d", even + 1);
	AUTO_FREE char *added = xasprintf("many/%d-%d", even, turn);

	OK(unlink(removed));
	put(added, "");
	put(kept, "written");
}

DEFINE_CASE(listing_gives_each_lasting_entry_once)
{
	DIR *dir = open_many();
	int seen[FIXTURE_MANY] = { 0 };
	int turn = 0;

	for (const struct dirent *entry; (entry = readdir(dir));) {
		const int number = number_of(entry);

		if (number >= 0)
			seen[number]++;
		if (number >= 0 && number % 4 == 0)
			disturb(turn++);
	}
	closedir(dir);
	for (int i = 0; i < FIXTURE_MANY; i++)
		assert_in_range(seen[i], i % 2 ? 0 : 1, 1);
}

static int count_rest(DIR *dir)
{
	int count = 0;

	while (readdir(dir))
		count++;
	return count;
}

DEFINE_CASE(listing_resumes_and_rewinds)
{
	DIR *dir = open_many();
	char first[NAME_MAX + 1] = "";
	long middle = 0;

	for (int i = 0; i < FIXTURE_MANY / 2; i++) {
		const struct dirent *entry = readdir(dir);

		assert_non_null(entry);
		if (!first[0] && number_of(entry) >= 0)
			text_copy(first, sizeof(first), entry->d_name);
	}
	middle = telldir(dir);
	assert_int_equal(count_rest(dir), FIXTURE_MANY / 2 + 2);
	OK(unlinkat(dirfd(dir), first, 0));
	seekdir(dir, middle);
	assert_int_equal(count_rest(dir), FIXTURE_MANY / 2 + 2);
	put("many/new", "");
	put("many/newer", "");
	rewinddir(dir);
	assert_int_equal(count_rest(dir), FIXTURE_MANY + 3);
	closedir(dir);
}

DEFINE_CASE(entries_agree_with_stat)
{
	DIR *dir = NULL;
	int count = 0;

	OK(mkfifo("dir/fifo", 0644));
	OK(mkdir("dir/sub", 0755));
	OK(rename("dir", "empty/dir"));
	dir = opendir("empty/dir");
	assert_non_null(dir);
	for (const struct dirent *entry; (entry = readdir(dir)); count++) {
		struct stat status;

		OK(fstatat(dirfd(dir), entry->d_name, &status, AT_SYMLINK_NOFOLLOW));
		assert_int_equal(entry->d_ino, status.st_ino);
		assert_int_equal(entry->d_type, IFTODT(status.st_mode));
	}
	closedir(dir);
	assert_int_equal(count, 5);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest cases[] = {
		CASE(rename_replaces_a_file),
		CASE(rename_replaces_only_an_empty_directory),
		CASE(rename_noreplace),
		CASE(rename_exchanges_a_file_and_a_directory),
		CASE(rename_between_links_of_one_file_does_nothing),
		CASE(open_directory_follows_its_rename),
		CASE(hard_links_share_everything),
		CASE(directories_count_their_subdirectories),
		CASE(unlinked_file_stays_usable),
		CASE(removed_directory_takes_no_entries),
		CASE(inode_number_lasts_through_the_first_write),
		CASE(equal_content_is_not_one_file),
		CASE(names_are_255_bytes_of_any_kind),
		CASE(names_are_not_folded),
		CASE(fifo_carries_bytes),
		CASE(socket_takes_connections),
		CASE(listing_while_each_entry_is_removed),
		CASE(listing_gives_each_lasting_entry_once),
		CASE(listing_resumes_and_rewinds),
		CASE(entries_agree_with_stat),
	};

	return fixture_main(cases, ARRAY_SIZE(cases), argc, argv);
}
