/*
 * Tries every changing system call against read-only places, and prints those that were not
 * refused as they should be.
 *
 *	readonly_calls owner|stranger WRITABLE_DIR PLACE...
 *
 * The answer must be EROFS, or EXDEV for a rename or link across the border. A stranger, who does
 * not own the files, may meet the kernel's check of the mode first: EACCES or EPERM.
 */
#include <fcntl.h>
#include <linux/fs.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/un.h>
#include <sys/xattr.h>

#include "store/util/text.h"

struct trial {
	bool stranger;
	const char *place;
	char *own_file; /* in the writable directory, as are the next two */
	char *own_dir;
	char *own_new;
	unsigned calls;
	unsigned failures;
};

static void judge(struct trial *trial, const char *call, long result, int also)
{
	const int error = errno;
	const bool by_mode = trial->stranger && (error == EACCES || error == EPERM);

	trial->calls++;
	if (result < 0 && (error == EROFS || error == also || by_mode))
		return;
	trial->failures++;
	printf("%s: %s: %s\n", trial->place, call, result < 0 ? strerror(error) : "succeeded");
}

#define REFUSED(trial, call) judge((trial), #call, (call), EROFS)
#define REFUSED_OR(trial, also, call) judge((trial), #call, (call), (also))

static int try_open(const char *path, int flags)
{
	AUTO_CLOSE int fd = open(path, flags | O_CLOEXEC, 0644);

	return fd;
}

/* If the open is let through, this shows the harm by changing the page that others read. */
static int try_mapped_store(const char *path, int flags)
{
	AUTO_CLOSE int fd = open(path, flags | O_CLOEXEC);
	char *map = fd < 0 ? MAP_FAILED : mmap(NULL, 1, PROT_WRITE, MAP_SHARED, fd, 0);

	if (map == MAP_FAILED)
		return -1;
	map[0] = '!';
	return munmap(map, 1);
}

static int try_protect(int fd)
{
	void *map = mmap(NULL, 1, PROT_READ, MAP_SHARED, fd, 0);
	int result = 0;

	if (map == MAP_FAILED)
		return 0;
	result = mprotect(map, 1, PROT_READ | PROT_WRITE);
	munmap(map, 1);
	return result;
}

static int try_bind(int dir)
{
	AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	struct sockaddr_un address = { .sun_family = AF_UNIX };

	snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d/new", dir);
	return bind(fd, (struct sockaddr *)&address, sizeof(address));
}

static int try_flags(int fd)
{
	const int flags = FS_NODUMP_FL;
	const int result = ioctl(fd, FS_IOC_SETFLAGS, &flags);

	/* Kernels have two words for a filesystem without them. */
	if (result < 0 && errno == EOPNOTSUPP)
		errno = ENOTTY;
	return result;
}

static void try_attributes(struct trial *trial, const char *path, int fd)
{
	const struct timespec times[] = { { 1, 0 }, { 1, 0 } };
	const struct timespec atime_alone[] = { { 1, 0 }, { .tv_nsec = UTIME_OMIT } };

	REFUSED(trial, chmod(path, 0777));
	REFUSED(trial, fchmod(fd, 0777));
	REFUSED(trial, chown(path, geteuid(), getegid()));
	REFUSED(trial, fchown(fd, geteuid(), getegid()));
	REFUSED(trial, lchown(path, (uid_t)-1, getegid()));
	REFUSED(trial, utimensat(AT_FDCWD, path, NULL, 0));
	REFUSED(trial, utimensat(AT_FDCWD, path, atime_alone, 0));
	REFUSED(trial, futimens(fd, times));
	REFUSED(trial, setxattr(path, "user.a", "b", 1, 0));
	REFUSED(trial, fsetxattr(fd, "user.a", "b", 1, 0));
	REFUSED(trial, removexattr(path, "user.a"));
	REFUSED(trial, fremovexattr(fd, "user.a"));
	/* Inode flags exist nowhere in the workspace. */
	REFUSED_OR(trial, ENOTTY, try_flags(fd));
}

static void try_content(struct trial *trial, const char *path, int fd)
{
	AUTO_FREE char *reopened = xasprintf("/proc/self/fd/%d", fd);
	AUTO_CLOSE int source = open(trial->own_file, O_RDONLY | O_CLOEXEC);

	REFUSED(trial, try_open(path, O_WRONLY));
	REFUSED(trial, try_open(path, O_RDWR));
	REFUSED(trial, try_open(path, O_WRONLY | O_APPEND));
	REFUSED(trial, try_open(path, O_WRONLY | O_CREAT | O_TRUNC));
	REFUSED(trial, try_open(path, O_RDONLY | O_TRUNC));
	REFUSED(trial, try_open(reopened, O_RDWR));
	REFUSED(trial, truncate(path, 0));
	REFUSED(trial, truncate(path, 1 << 20));
	REFUSED(trial, try_mapped_store(path, O_RDWR));
	/* What the kernel says of any descriptor that is open for reading alone. */
	REFUSED_OR(trial, EACCES, try_mapped_store(path, O_RDONLY));
	REFUSED_OR(trial, EACCES, try_protect(fd));
	REFUSED_OR(trial, EBADF, pwrite(fd, "x", 1, 0));
	REFUSED_OR(trial, EINVAL, ftruncate(fd, 0));
	REFUSED_OR(trial, EBADF, fallocate(fd, 0, 0, 1 << 20));
	REFUSED_OR(trial, EBADF, copy_file_range(source, NULL, fd, NULL, 1, 0));
}

static void try_adding(struct trial *trial, int dir)
{
	REFUSED(trial, openat(dir, "new", O_WRONLY | O_CREAT | O_CLOEXEC, 0644));
	REFUSED(trial, openat(dir, "new", O_RDONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644));
	REFUSED_OR(trial, EOPNOTSUPP, openat(dir, ".", O_RDWR | O_TMPFILE | O_CLOEXEC, 0644));
	REFUSED(trial, mkdirat(dir, "new", 0755));
	REFUSED(trial, mknodat(dir, "new", S_IFREG | 0644, 0));
	REFUSED(trial, mkfifoat(dir, "new", 0644));
	/* The kernel asks for CAP_MKNOD first. */
	REFUSED_OR(trial, EPERM, mknodat(dir, "new", S_IFCHR | 0644, makedev(1, 3)));
	REFUSED(trial, symlinkat("target", dir, "new"));
	REFUSED(trial, try_bind(dir));
	REFUSED_OR(trial, EXDEV, linkat(AT_FDCWD, trial->own_file, dir, "new", 0));
	REFUSED_OR(trial, EXDEV, renameat(AT_FDCWD, trial->own_file, dir, "new"));
	REFUSED_OR(trial, EXDEV, renameat(AT_FDCWD, trial->own_dir, dir, "new"));
}

static void try_name(struct trial *trial, const char *path, bool is_dir)
{
	AUTO_FREE char *beside = xasprintf("%s.new", path);
	const char *own = is_dir ? trial->own_dir : trial->own_file;

	REFUSED(trial, is_dir ? rmdir(path) : unlink(path));
	REFUSED(trial, rename(path, beside));
	REFUSED(trial, renameat2(AT_FDCWD, path, AT_FDCWD, beside, RENAME_NOREPLACE));
	REFUSED_OR(trial, EXDEV, rename(path, trial->own_new));
	REFUSED_OR(trial, EXDEV, rename(own, path));
	REFUSED_OR(trial, EXDEV, renameat2(AT_FDCWD, own, AT_FDCWD, path, RENAME_EXCHANGE));
	REFUSED_OR(trial, EXDEV, renameat2(AT_FDCWD, path, AT_FDCWD, own, RENAME_EXCHANGE));
	if (is_dir)
		return;
	REFUSED(trial, link(path, beside));
	REFUSED_OR(trial, EXDEV, link(path, trial->own_new));
}

static bool try_place(struct trial *trial, const char *path)
{
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
	struct statx status;

	trial->place = path;
	if (fd < 0 || statx(fd, "", AT_EMPTY_PATH, STATX_TYPE, &status) < 0) {
		perror(path);
		return false;
	}
	try_attributes(trial, path, fd);
	if (S_ISDIR(status.stx_mode))
		try_adding(trial, fd);
	else
		try_content(trial, path, fd);
	/* The name of a mount point belongs to the filesystem beneath. */
	if (!(status.stx_attributes & STATX_ATTR_MOUNT_ROOT))
		try_name(trial, path, S_ISDIR(status.stx_mode));
	return true;
}

int main(int argc, char **argv)
{
	if (argc < 4 || !(text_equal(argv[1], "owner") || text_equal(argv[1], "stranger"))) {
		fprintf(stderr, "usage: %s owner|stranger WRITABLE_DIR PLACE...\n", argv[0]);
		return 2;
	}

	AUTO_FREE char *own_file = xasprintf("%s/file", argv[2]);
	AUTO_FREE char *own_dir = xasprintf("%s/dir", argv[2]);
	AUTO_FREE char *own_new = xasprintf("%s/new", argv[2]);
	struct trial trial = { .stranger = text_equal(argv[1], "stranger"),
			       .own_file = own_file,
			       .own_dir = own_dir,
			       .own_new = own_new };

	if (try_open(own_file, O_WRONLY | O_CREAT) < 0 || truncate(own_file, 1) < 0 ||
	    (mkdir(own_dir, 0755) < 0 && errno != EEXIST)) {
		perror(argv[2]);
		return 2;
	}
	for (int i = 3; i < argc; i++)
		if (!try_place(&trial, argv[i]))
			return 2;
	printf("%u of %u calls were refused\n", trial.calls - trial.failures, trial.calls);
	return trial.failures > 0;
}
