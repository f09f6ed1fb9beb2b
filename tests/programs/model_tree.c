/*
 * The model test of a tree: names, attributes and open files. See support/model.h for its usage.
 * The subject must allow contained symlinks; no target here has a `..`, so none can escape.
 */
#include <stdio.h>
#include <string.h>
#include <sys/xattr.h>

#include "store/util/file.h"
#include "tests/programs/support/model.h"
#include "tests/programs/support/observe.h"

/* Few names and few descriptors, so that operations meet each other's files. */
#define NAMES 10
#define SLOTS 8
#define DEPTH_MAX 6
#define PATH_SIZE (DEPTH_MAX * (NAME_MAX + 2))
/* Past two chunks. */
#define EXTENT_MAX (600 * KIB)
#define XATTR_VALUE_MAX 200
#define SEARCH_TRIES 6

enum want {
	NOTHING,
	EXISTING,
	NEW,
	ANY,
	REGULAR,
	DIRECTORY,
	LINK
};

/* Every parameter is drawn for every step, and an operation uses those that it needs. */
struct step {
	const struct operation *operation;
	char path[PATH_SIZE];
	char other[PATH_SIZE];
	size_t slot;
	uint32_t variant;
	mode_t mode;
	off_t offset;
	size_t size;
	struct timespec time;
	char data[EXTENT_MAX];
};

struct call {
	const struct step *step;
	int dir;
	int *slot;
	struct buf *seen;
};

struct operation {
	const char *name;
	int64_t (*apply)(const struct call *call);
	unsigned weight;
	enum want path;
	enum want other;
};

struct tree_model {
	struct step step;
	int slots[SIDES][SLOTS];
};

#define VARIANT(call, array) ((array)[(call)->step->variant % ARRAY_SIZE(array)])

/* Never waits for the other end of a FIFO. */
static int open_path(const struct call *call, int flags)
{
	return openat(call->dir, call->step->path, flags | O_NONBLOCK | O_CLOEXEC,
		      call->step->mode);
}

static int64_t do_open(const struct call *call)
{
	static const int flags[] = {
		O_RDWR,
		O_RDWR | O_CREAT,
		O_RDWR | O_CREAT | O_EXCL,
		O_RDWR | O_CREAT | O_TRUNC,
		O_RDWR | O_CREAT | O_APPEND,
		O_RDWR | O_NOFOLLOW,
		O_WRONLY,
		O_RDONLY,
	};
	AUTO_CLOSE int fd = open_path(call, VARIANT(call, flags));
	struct stat status;

	if (fd < 0 || fstat(fd, &status) < 0)
		return -errno;
	observe_status(call->seen, &status);
	if (!S_ISFIFO(status.st_mode)) {
		fd_cleanup(call->slot);
		*call->slot = TAKE_FD(fd);
	}
	return 0;
}

static int64_t do_close(const struct call *call)
{
	return model_result(close(TAKE_FD(*call->slot)));
}

static int64_t do_pwrite(const struct call *call)
{
	const struct step *step = call->step;

	return model_result(pwrite(*call->slot, step->data, step->size, step->offset));
}

static int64_t read_from(const struct call *call, int fd, off_t offset)
{
	const size_t size = call->step->size;
	const ssize_t got = pread(fd, buf_reserve(call->seen, size), size, offset);

	if (got < 0)
		return -errno;
	buf_resize(call->seen, (size_t)got);
	return got;
}

static int64_t do_pread(const struct call *call)
{
	return read_from(call, *call->slot, call->step->offset);
}

static int64_t do_ftruncate(const struct call *call)
{
	return model_result(ftruncate(*call->slot, call->step->offset));
}

static int64_t do_fallocate(const struct call *call)
{
	static const int modes[] = { 0, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE };
	const struct step *step = call->step;
	struct stat status;

	/* Kernels differ on whether a call that changes no byte sets the mtime. */
	if (fallocate(*call->slot, VARIANT(call, modes), step->offset, (off_t)step->size) < 0 ||
	    futimens(*call->slot, NULL) < 0 || fstat(*call->slot, &status) < 0)
		return -errno;
	return status.st_size;
}

static int64_t do_fsync(const struct call *call)
{
	return model_result(fsync(*call->slot));
}

static int64_t do_fstat(const struct call *call)
{
	struct stat status;

	if (fstat(*call->slot, &status) < 0)
		return -errno;
	observe_status(call->seen, &status);
	return observe_xattrs(call->seen, *call->slot);
}

static int64_t do_fchmod(const struct call *call)
{
	return model_result(fchmod(*call->slot, call->step->mode));
}

static int64_t do_save(const struct call *call)
{
	static const int flags[] = { O_TRUNC, O_APPEND, 0 };
	AUTO_CLOSE int fd = open_path(call, O_WRONLY | O_CREAT | VARIANT(call, flags));

	return fd < 0 ? -errno : model_result(write(fd, call->step->data, call->step->size));
}

static int64_t do_load(const struct call *call)
{
	AUTO_CLOSE int fd = open_path(call, O_RDONLY);

	return fd < 0 ? -errno : read_from(call, fd, 0);
}

/* For the calls that have no *at() form. */
static char *full_path(const struct call *call)
{
	return xasprintf("/proc/self/fd/%d/%s", call->dir, call->step->path);
}

static int64_t do_truncate(const struct call *call)
{
	AUTO_FREE char *path = full_path(call);
	struct stat status;

	/* POSIX leaves the mtime open if the size stays. */
	if (stat(path, &status) == 0 && S_ISREG(status.st_mode) &&
	    status.st_size == call->step->offset)
		return 0;
	return model_result(truncate(path, call->step->offset));
}

static int64_t do_mkdir(const struct call *call)
{
	return model_result(mkdirat(call->dir, call->step->path, call->step->mode));
}

static int64_t do_rmdir(const struct call *call)
{
	return model_result(unlinkat(call->dir, call->step->path, AT_REMOVEDIR));
}

static int64_t do_unlink(const struct call *call)
{
	return model_result(unlinkat(call->dir, call->step->path, 0));
}

static int64_t do_remove_tree(const struct call *call)
{
	struct error err;

	/* Sparing the top lets the tree grow. */
	return strchr(call->step->path, '/') ? dir_remove(call->dir, call->step->path, &err) : 0;
}

static int64_t do_rename(const struct call *call)
{
	static const unsigned flags[] = { 0, 0, 0, RENAME_NOREPLACE, RENAME_EXCHANGE };

	return model_result(renameat2(call->dir, call->step->path, call->dir, call->step->other,
				      VARIANT(call, flags)));
}

static int64_t do_link(const struct call *call)
{
	return model_result(linkat(call->dir, call->step->path, call->dir, call->step->other, 0));
}

static int64_t do_symlink(const struct call *call)
{
	static const char *const targets[] = { "a", "b", "c", "a/b", "c/d/e", "./d", "nowhere" };

	return model_result(symlinkat(VARIANT(call, targets), call->dir, call->step->path));
}

static int64_t do_readlink(const struct call *call)
{
	char target[PATH_MAX] = "";

	if (readlinkat(call->dir, call->step->path, target, sizeof(target) - 1) < 0)
		return -errno;
	buf_add_string(call->seen, target);
	return 0;
}

static int64_t do_mknod(const struct call *call)
{
	static const mode_t types[] = { S_IFIFO, S_IFSOCK, S_IFREG };

	return model_result(
		mknodat(call->dir, call->step->path, VARIANT(call, types) | call->step->mode, 0));
}

static int64_t do_chmod(const struct call *call)
{
	return model_result(fchmodat(call->dir, call->step->path, call->step->mode, 0));
}

static int64_t do_chown(const struct call *call)
{
	static const uid_t ids[] = { 0, 1000, 70000, (uid_t)-1 };
	const gid_t group = ids[call->step->size % ARRAY_SIZE(ids)];

	return model_result(fchownat(call->dir, call->step->path, VARIANT(call, ids), group,
				     AT_SYMLINK_NOFOLLOW));
}

static int64_t do_utimens(const struct call *call)
{
	const struct timespec times[] = { { .tv_nsec = UTIME_OMIT }, call->step->time };

	return model_result(utimensat(call->dir, call->step->path, times, AT_SYMLINK_NOFOLLOW));
}

static const char *xattr_name(const struct call *call)
{
	static const char *const names[] = { "user.a", "user.ab", "user.mime_type", "user.\xff" };

	return VARIANT(call, names);
}

static int64_t do_setxattr(const struct call *call)
{
	static const int flags[] = { 0, XATTR_CREATE, XATTR_REPLACE };
	AUTO_FREE char *path = full_path(call);

	return model_result(lsetxattr(path, xattr_name(call), call->step->data,
				      (call->step->size - 1) % XATTR_VALUE_MAX,
				      VARIANT(call, flags)));
}

static int64_t do_getxattr(const struct call *call)
{
	AUTO_FREE char *path = full_path(call);
	char value[XATTR_VALUE_MAX];
	const size_t room = MIN(call->step->size, sizeof(value));
	const ssize_t size = lgetxattr(path, xattr_name(call), value, room);

	if (size < 0)
		return -errno;
	buf_add(call->seen, value, (size_t)size);
	return size;
}

static int64_t do_removexattr(const struct call *call)
{
	AUTO_FREE char *path = full_path(call);

	return model_result(lremovexattr(path, xattr_name(call)));
}

static int64_t do_stat(const struct call *call)
{
	/* The second asks the filesystem even if the kernel has an answer. */
	static const int syncs[] = { AT_STATX_SYNC_AS_STAT, AT_STATX_FORCE_SYNC };
	const int follow = call->step->size % 2 ? AT_SYMLINK_NOFOLLOW : 0;
	struct statx refreshed;
	struct stat status;

	if (statx(call->dir, call->step->path, follow | VARIANT(call, syncs), STATX_BASIC_STATS,
		  &refreshed) < 0 ||
	    fstatat(call->dir, call->step->path, &status, follow) < 0)
		return -errno;
	observe_status(call->seen, &status);
	return 0;
}

static int64_t do_list(const struct call *call)
{
	return observe_listing(call->seen, call->dir, call->step->path);
}

static const struct operation operations[] = {
	{ "open", do_open, 20, REGULAR, NOTHING },
	{ "open", do_open, 10, ANY, NOTHING },
	{ "close", do_close, 3, NOTHING, NOTHING },
	{ "pwrite", do_pwrite, 20, NOTHING, NOTHING },
	{ "pread", do_pread, 15, NOTHING, NOTHING },
	{ "ftruncate", do_ftruncate, 6, NOTHING, NOTHING },
	{ "fallocate", do_fallocate, 4, NOTHING, NOTHING },
	{ "fsync", do_fsync, 1, NOTHING, NOTHING },
	{ "fstat", do_fstat, 12, NOTHING, NOTHING },
	{ "fchmod", do_fchmod, 3, NOTHING, NOTHING },
	{ "save", do_save, 15, NEW, NOTHING },
	{ "save", do_save, 10, REGULAR, NOTHING },
	{ "load", do_load, 15, REGULAR, NOTHING },
	{ "truncate", do_truncate, 6, REGULAR, NOTHING },
	{ "mkdir", do_mkdir, 25, NEW, NOTHING },
	{ "rmdir", do_rmdir, 10, DIRECTORY, NOTHING },
	{ "unlink", do_unlink, 30, EXISTING, NOTHING },
	{ "remove_tree", do_remove_tree, 1, DIRECTORY, NOTHING },
	{ "rename", do_rename, 30, EXISTING, ANY },
	{ "rename", do_rename, 8, DIRECTORY, DIRECTORY },
	{ "link", do_link, 12, EXISTING, NEW },
	{ "symlink", do_symlink, 5, NEW, NOTHING },
	{ "readlink", do_readlink, 3, LINK, NOTHING },
	{ "mknod", do_mknod, 3, NEW, NOTHING },
	{ "chmod", do_chmod, 8, EXISTING, NOTHING },
	{ "chown", do_chown, 5, EXISTING, NOTHING },
	{ "utimens", do_utimens, 30, EXISTING, NOTHING },
	{ "setxattr", do_setxattr, 12, EXISTING, NOTHING },
	{ "getxattr", do_getxattr, 6, EXISTING, NOTHING },
	{ "removexattr", do_removexattr, 4, EXISTING, NOTHING },
	{ "stat", do_stat, 40, EXISTING, NOTHING },
	{ "list", do_list, 15, DIRECTORY, NOTHING },
};

static const struct operation *choose_operation(struct dice *dice)
{
	const struct operation *operation = operations;
	uint64_t total = 0;

	for (size_t i = 0; i < ARRAY_SIZE(operations); i++)
		total += operations[i].weight;
	for (uint64_t left = dice_below(dice, total); left >= operation->weight; operation++)
		left -= operation->weight;
	return operation;
}

static char *add_name(struct dice *dice, char *end)
{
	static const char *const names[NAMES - 1] = {
		"a", "b", "c", "d", "e", "A", "a.b", "caf\xc3\xa9 \\", "\xff\n\x01",
	};
	const uint64_t index = dice_below(dice, NAMES);
	const size_t longest = NAME_MAX + (dice_one_in(dice, 50) ? 1 : 0);

	if (index < ARRAY_SIZE(names))
		return stpcpy(end, names[index]);
	memset(end, 'n', longest);
	end[longest] = '\0';
	return end + longest;
}

/* Walks down at random, and gives the type of what it stopped at, or 0 for nothing. */
static mode_t wander(struct dice *dice, int reference, char *path)
{
	char *end = path;

	for (int depth = 1;; depth++) {
		struct stat status;

		end = add_name(dice, end);
		if (fstatat(reference, path, &status, AT_SYMLINK_NOFOLLOW) < 0)
			return 0;
		if (depth == DEPTH_MAX ||
		    (S_ISDIR(status.st_mode) ? dice_one_in(dice, 4) : !dice_one_in(dice, 30)))
			return status.st_mode & S_IFMT;
		*end++ = '/';
	}
}

/* Usually finds what is wanted. The misses test the errors. */
static void choose_path(struct dice *dice, int reference, enum want want, char *path)
{
	static const mode_t types[] = {
		[NEW] = 0, [REGULAR] = S_IFREG, [DIRECTORY] = S_IFDIR, [LINK] = S_IFLNK
	};

	path[0] = '\0';
	for (int tries = 0; want != NOTHING && tries < SEARCH_TRIES; tries++) {
		const mode_t type = wander(dice, reference, path);

		if (want == ANY || (want == EXISTING ? type != 0 : type == types[want]))
			break;
	}
}

static void describe_path(struct buf *out, const char *path)
{
	if (!path[0])
		return;
	buf_add_string(out, " \"");
	text_add_printable(out, path);
	buf_add_char(out, '"');
}

static void choose(void *state, struct dice *dice, int reference, struct buf *description)
{
	struct step *step = &((struct tree_model *)state)->step;

	step->operation = choose_operation(dice);
	choose_path(dice, reference, step->operation->path, step->path);
	choose_path(dice, reference, step->operation->other, step->other);
	step->slot = dice_below(dice, SLOTS);
	step->variant = (uint32_t)dice_below(dice, 840); /* divisible by any table's size */
	/* The owner keeps all rights, so that an ordinary user can compare the trees. */
	step->mode = (mode_t)dice_below(dice, 02000) | S_IRWXU;
	step->offset = (off_t)dice_size(dice, EXTENT_MAX) - 1;
	step->size = dice_size(dice, dice_one_in(dice, 10) ? EXTENT_MAX : 8 * KIB);
	step->time.tv_sec = (time_t)dice_below(dice, OBSERVE_RECENT) - OBSERVE_RECENT / 10;
	step->time.tv_nsec = (long)dice_below(dice, 1000000000);
	dice_fill(dice, step->data, step->size);

	buf_add_string(description, step->operation->name);
	describe_path(description, step->path);
	describe_path(description, step->other);
	buf_printf(description, " slot=%zu variant=%u mode=%o offset=%jd size=%zu", step->slot,
		   step->variant, step->mode, (intmax_t)step->offset, step->size);
}

static int64_t apply(void *state, enum side side, int dir, struct buf *seen)
{
	struct tree_model *model = state;
	const struct call call = { &model->step, dir, &model->slots[side][model->step.slot], seen };

	return model->step.operation->apply(&call);
}

static void let_go(void *state, enum side side)
{
	int *slots = ((struct tree_model *)state)->slots[side];

	for (size_t i = 0; i < SLOTS; i++) {
		fd_cleanup(&slots[i]);
		slots[i] = -1;
	}
}

int main(int argc, char **argv)
{
	AUTO_FREE struct tree_model *state = xcalloc(1, sizeof(*state));

	memset(state->slots, -1, sizeof(state->slots));
	return (int)model_main(&(struct model){ state, choose, apply, let_go }, argc, argv);
}
