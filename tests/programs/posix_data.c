/* POSIX cases for content, mappings and locks. See support/fixture.h for the usage. */
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/statvfs.h>

#include "tests/programs/support/fixture.h"

#define APPENDERS 4
#define APPENDS 200
#define RECORD 7
#define BLOCK 512 /* the unit of st_blocks */

DEFINE_CASE(open_truncates)
{
	AUTO_CLOSE int fd = OK(open("big", O_RDWR | O_TRUNC));

	assert_fd_holds(fd, "", 0);
	put("file", "abc");
	assert_text("file", "abc");
}

DEFINE_CASE(open_exclusively)
{
	FAILS(EEXIST, open("file", O_WRONLY | O_CREAT | O_EXCL | O_TRUNC, 0644));
	FAILS(EEXIST, open("dir", O_WRONLY | O_CREAT | O_EXCL, 0644));
	assert_text("file", FIXTURE_TEXT);
	OK(close(OK(open("new", O_WRONLY | O_CREAT | O_EXCL, 0644))));
	FAILS(EEXIST, open("new", O_WRONLY | O_CREAT | O_EXCL, 0644));
}

DEFINE_CASE(append_goes_to_the_present_end)
{
	AUTO_CLOSE int fd = OK(open("file", O_WRONLY | O_APPEND));

	OK(write(fd, "!", 1));
	assert_text("file", FIXTURE_TEXT "!");
	OK(truncate("file", 6));
	OK(write(fd, "?", 1));
	assert_text("file", "twenty?");
}

static bool append_records(char letter)
{
	AUTO_CLOSE int fd = open("other", O_WRONLY | O_APPEND);
	char record[RECORD];

	memset(record, letter, sizeof(record));
	for (int i = 0; i < APPENDS; i++)
		if (write(fd, record, sizeof(record)) != sizeof(record))
			return false;
	return true;
}

DEFINE_CASE(appends_of_several_processes_do_not_overlap)
{
	AUTO_CLOSE int fd = OK(open("other", O_RDONLY));
	pid_t children[APPENDERS];
	int counts[APPENDERS] = { 0 };
	char record[RECORD];

	for (int i = 0; i < APPENDERS; i++) {
		children[i] = OK(fork());
		if (children[i] == 0)
			_exit(!append_records((char)i));
	}
	for (int i = 0; i < APPENDERS; i++)
		assert_child_succeeds(children[i]);
	OK(lseek(fd, (off_t)strlen("other"), SEEK_SET));
	while (OK(read(fd, record, sizeof(record))) > 0) {
		assert_memory_equal(record, record + 1, sizeof(record) - 1);
		assert_in_range(record[0], 0, APPENDERS - 1);
		counts[(unsigned char)record[0]]++;
	}
	for (int i = 0; i < APPENDERS; i++)
		assert_int_equal(counts[i], APPENDS);
}

DEFINE_CASE(write_across_chunks_keeps_the_rest)
{
	AUTO_FREE char *want = fixture_big();
	AUTO_CLOSE int fd = OK(open("big", O_WRONLY));

	memset(want + CHUNK_SIZE - 2, 'x', 4);
	OK(pwrite(fd, "xxxx", 4, CHUNK_SIZE - 2));
	assert_holds("big", want, FIXTURE_BIG);
}

DEFINE_CASE(cut_bytes_do_not_come_back)
{
	AUTO_FREE char *want = fixture_big();

	OK(truncate("big", CHUNK_SIZE + 10));
	OK(truncate("big", FIXTURE_BIG));
	memset(want + CHUNK_SIZE + 10, 0, FIXTURE_BIG - CHUNK_SIZE - 10);
	assert_holds("big", want, FIXTURE_BIG);
}

DEFINE_CASE(sparse_file_takes_little_room)
{
	const off_t far = 100 * GIB;
	AUTO_CLOSE int fd = OK(open("file", O_RDWR));
	char got[3] = "??";

	OK(pwrite(fd, "x", 1, far));
	OK(pread(fd, got, 2, far - 1));
	assert_memory_equal(got, "\0x", 2);
	assert_int_equal(status_of("file").st_size, far + 1);
	assert_in_range(status_of("file").st_blocks, 1, 2 * CHUNK_SIZE / BLOCK);
	assert_in_range(lseek(fd, 0, SEEK_HOLE), FIXTURE_TEXT_SIZE, CHUNK_SIZE);
	assert_int_equal(lseek(fd, CHUNK_SIZE, SEEK_DATA), far);
	FAILS(ENXIO, lseek(fd, far + 1, SEEK_DATA));
	FAILS(EFBIG, ftruncate(fd, FILE_SIZE_MAX + 1));
	FAILS(EFBIG, pwrite(fd, "x", 1, FILE_SIZE_MAX));
}

DEFINE_CASE(fallocate_extends_and_keeps_data)
{
	const char want[100] = FIXTURE_TEXT;
	AUTO_CLOSE int fd = OK(open("file", O_RDWR));

	OK(fallocate(fd, FALLOC_FL_KEEP_SIZE, 0, MIB));
	assert_text("file", FIXTURE_TEXT);
	OK(fallocate(fd, 0, 0, 5));
	assert_text("file", FIXTURE_TEXT);
	OK(fallocate(fd, 0, 10, sizeof(want) - 10));
	assert_holds("file", want, sizeof(want));
}

DEFINE_CASE(punched_hole_reads_as_zeros_and_frees_room)
{
	AUTO_FREE char *want = fixture_big();
	AUTO_CLOSE int fd = OK(open("big", O_RDWR));
	const blkcnt_t before = status_of("big").st_blocks;

	assert_true(before >= (blkcnt_t)(FIXTURE_BIG / BLOCK));
	OK(fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, CHUNK_SIZE - 5,
		     CHUNK_SIZE + 10));
	memset(want + CHUNK_SIZE - 5, 0, CHUNK_SIZE + 10);
	assert_holds("big", want, FIXTURE_BIG);
	assert_true(status_of("big").st_blocks <= before - (blkcnt_t)(CHUNK_SIZE / BLOCK));
	/* A filesystem may round a hole inwards to its blocks. */
	assert_in_range(lseek(fd, 0, SEEK_HOLE), CHUNK_SIZE - 5, CHUNK_SIZE);
}

static char *map_big(int fd, int flags)
{
	char *map = mmap(NULL, FIXTURE_BIG, PROT_READ | PROT_WRITE, flags, fd, 0);

	assert_true(map != MAP_FAILED);
	return map;
}

DEFINE_CASE(shared_mapping_agrees_with_reads_and_writes)
{
	AUTO_FREE char *want = fixture_big();
	AUTO_CLOSE int fd = OK(open("big", O_RDWR));
	char *map = map_big(fd, MAP_SHARED);

	map[1] = want[1] = 'a';
	OK(pwrite(fd, "b", 1, 2));
	want[2] = 'b';
	assert_memory_equal(map, want, 3);
	assert_holds("big", want, FIXTURE_BIG);
	map[FIXTURE_BIG - 1] = want[FIXTURE_BIG - 1] = 'c';
	OK(msync(map, FIXTURE_BIG, MS_SYNC));
	OK(munmap(map, FIXTURE_BIG));
	assert_holds("big", want, FIXTURE_BIG);
	assert_true(status_of("big").st_mtime > FIXTURE_TIME);
}

DEFINE_CASE(shared_mapping_outlives_descriptor_and_name)
{
	AUTO_FREE char *want = fixture_big();
	const int fd = OK(open("big", O_RDWR));
	char *map = map_big(fd, MAP_SHARED);
	pid_t child = 0;

	OK(close(fd));
	OK(link("big", "twin"));
	OK(unlink("big"));
	child = OK(fork());
	if (child == 0) {
		map[CHUNK_SIZE] = 'x';
		_exit(0);
	}
	assert_child_succeeds(child);
	want[CHUNK_SIZE] = 'x';
	assert_int_equal(map[CHUNK_SIZE], 'x');
	OK(munmap(map, FIXTURE_BIG));
	assert_holds("twin", want, FIXTURE_BIG);
}

DEFINE_CASE(private_mapping_changes_nothing)
{
	AUTO_FREE char *want = fixture_big();
	AUTO_CLOSE int fd = OK(open("big", O_RDONLY));
	char *map = map_big(fd, MAP_PRIVATE);

	memset(map, 'x', FIXTURE_BIG);
	OK(munmap(map, FIXTURE_BIG));
	assert_holds("big", want, FIXTURE_BIG);
}

DEFINE_CASE(kernel_copies)
{
	AUTO_FREE char *want = fixture_big();
	AUTO_CLOSE int from = OK(open("big", O_RDONLY));
	AUTO_CLOSE int to = OK(open("copy", O_WRONLY | O_CREAT, 0644));

	OK(sendfile(to, from, NULL, CHUNK_SIZE + 1));
	while (OK(copy_file_range(from, NULL, to, NULL, FIXTURE_BIG, 0)) > 0)
		;
	assert_holds("copy", want, FIXTURE_BIG);
}

DEFINE_CASE(flock_excludes_through_any_name)
{
	AUTO_CLOSE int first = OK(open("file", O_RDONLY));

	OK(flock(first, LOCK_SH));
	OK(link("file", "twin"));
	put("twin", "written");

	AUTO_CLOSE int second = OK(open("twin", O_RDONLY));

	OK(flock(second, LOCK_SH | LOCK_NB));
	FAILS(EWOULDBLOCK, flock(second, LOCK_EX | LOCK_NB));
	OK(close(TAKE_FD(first)));
	OK(flock(second, LOCK_EX | LOCK_NB));
}

static int lock_range(int fd, int command, short type, off_t start)
{
	return fcntl(fd, command, &(struct flock){ .l_type = type, .l_start = start, .l_len = 10 });
}

static bool meet_parents_lock(int ready)
{
	AUTO_CLOSE int fd = open("file", O_RDWR);
	struct flock holder = { .l_type = F_WRLCK };

	return lock_range(fd, F_SETLK, F_RDLCK, 5) < 0 && errno == EAGAIN &&
	       fcntl(fd, F_GETLK, &holder) == 0 && holder.l_pid == getppid() &&
	       lock_range(fd, F_SETLK, F_WRLCK, 10) == 0 && write(ready, "", 1) == 1 &&
	       lock_range(fd, F_SETLKW, F_WRLCK, 0) == 0;
}

DEFINE_CASE(record_locks_exclude_and_wake)
{
	const int fd = OK(open("file", O_RDWR));
	int ready[2];
	pid_t child = 0;
	char byte = 0;

	OK(pipe(ready));
	OK(lock_range(fd, F_SETLK, F_WRLCK, 0));
	child = OK(fork());
	if (child == 0)
		_exit(!meet_parents_lock(ready[1]));
	OK(close(ready[1]));
	assert_int_equal(read(ready[0], &byte, 1), 1);
	OK(close(ready[0]));
	FAILS(EAGAIN, lock_range(fd, F_SETLK, F_RDLCK, 10));
	OK(close(fd));
	assert_child_succeeds(child);
}

DEFINE_CASE(open_file_description_locks)
{
	AUTO_CLOSE int first = OK(open("file", O_RDWR));
	AUTO_CLOSE int second = OK(open("file", O_RDWR));

	OK(lock_range(first, F_OFD_SETLK, F_WRLCK, 0));
	FAILS(EAGAIN, lock_range(second, F_OFD_SETLK, F_WRLCK, 9));
	OK(lock_range(first, F_OFD_SETLK, F_UNLCK, 0));
	OK(lock_range(second, F_OFD_SETLK, F_WRLCK, 9));
}

DEFINE_CASE(files_and_directories_sync)
{
	AUTO_CLOSE int untouched = OK(open("big", O_RDONLY));
	AUTO_CLOSE int file = OK(open("dir/inner", O_WRONLY | O_SYNC));
	AUTO_CLOSE int dir = OK(open("dir", O_RDONLY | O_DIRECTORY));

	OK(fsync(untouched));
	OK(write(file, "d", 1));
	OK(fdatasync(file));
	OK(fsync(file));
	OK(fsync(dir));
	assert_text("dir/inner", "dnner");
}

DEFINE_CASE(statfs_is_consistent)
{
	struct statvfs status;

	OK(statvfs(".", &status));
	assert_true(status.f_frsize >= BLOCK);
	assert_in_range(status.f_bavail, 1, status.f_bfree);
	assert_in_range(status.f_bfree, 1, status.f_blocks);
	assert_in_range(status.f_ffree, 1, status.f_files);
	assert_false(status.f_flag & ST_RDONLY);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest cases[] = {
		CASE(open_truncates),
		CASE(open_exclusively),
		CASE(append_goes_to_the_present_end),
		CASE(appends_of_several_processes_do_not_overlap),
		CASE(write_across_chunks_keeps_the_rest),
		CASE(cut_bytes_do_not_come_back),
		CASE(sparse_file_takes_little_room),
		CASE(fallocate_extends_and_keeps_data),
		CASE(punched_hole_reads_as_zeros_and_frees_room),
		CASE(shared_mapping_agrees_with_reads_and_writes),
		CASE(shared_mapping_outlives_descriptor_and_name),
		CASE(private_mapping_changes_nothing),
		CASE(kernel_copies),
		CASE(flock_excludes_through_any_name),
		CASE(record_locks_exclude_and_wake),
		CASE(open_file_description_locks),
		CASE(files_and_directories_sync),
		CASE(statfs_is_consistent),
	};

	return fixture_main(cases, ARRAY_SIZE(cases), argc, argv);
}
