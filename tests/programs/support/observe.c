#include "tests/programs/support/observe.h"

#include <dirent.h>
#include <inttypes.h>
#include <limits.h>
#include <string.h>
#include <sys/xattr.h>

#include "store/util/file.h"

#define COMPARE_BLOCK (128 * KIB)
/* ext4 keeps all of a file's xattrs in one block. */
#define XATTR_BLOCK 4096

struct inode_pair {
	ino_t subject;
	ino_t reference;
};

struct inode_pairs {
	struct inode_pair *items;
	size_t count;
};

void observe_status(struct buf *out, const struct stat *status)
{
	buf_printf(out, "mode=%o owner=%u:%u links=%ju", status->st_mode, status->st_uid,
		   status->st_gid, (uintmax_t)status->st_nlink);
	if (!S_ISDIR(status->st_mode))
		buf_printf(out, " size=%jd", (intmax_t)status->st_size);
	if (status->st_mtim.tv_sec >= OBSERVE_RECENT)
		buf_add_string(out, " mtime=recent");
	else
		buf_printf(out, " mtime=%jd.%09ld", (intmax_t)status->st_mtim.tv_sec,
			   status->st_mtim.tv_nsec);
}

static int name_order(const struct dirent **a, const struct dirent **b)
{
	return strcmp((*a)->d_name, (*b)->d_name);
}

int observe_listing(struct buf *out, int dir, const char *path)
{
	AUTO_FREE struct dirent **entries = NULL;
	const int count = scandirat(dir, path, &entries, NULL, name_order);

	if (count < 0)
		return -errno;
	for (int i = 0; i < count; i++) {
		buf_add_char(out, ' ');
		text_add_printable(out, entries[i]->d_name);
		buf_printf(out, ":%d", entries[i]->d_type);
		free(entries[i]);
	}
	return 0;
}

int observe_xattrs(struct buf *out, int fd)
{
	RELEASE(strvec) struct strvec names = { 0 };
	char list[XATTR_BLOCK];
	unsigned char value[XATTR_BLOCK];
	const ssize_t list_size = flistxattr(fd, list, sizeof(list));

	if (list_size < 0)
		return -errno;
	for (const char *name = list; name < list + list_size; name += strlen(name) + 1)
		if (text_starts_with(name, "user."))
			strvec_add(&names, name);
	strvec_sort(&names);
	for (size_t i = 0; i < names.count; i++) {
		const ssize_t size = fgetxattr(fd, names.items[i], value, sizeof(value));

		if (size < 0)
			return -errno;
		buf_printf(out, " %s=", names.items[i]);
		for (ssize_t at = 0; at < size; at++)
			buf_printf(out, "%02x", value[at]);
	}
	return 0;
}

int compare_files(int subject, int reference, struct error *err)
{
	AUTO_FREE unsigned char *got = xmalloc(COMPARE_BLOCK);
	AUTO_FREE unsigned char *want = xmalloc(COMPARE_BLOCK);

	for (uint64_t offset = 0;; offset += COMPARE_BLOCK) {
		const ssize_t got_size = fd_read_at(subject, got, COMPARE_BLOCK, offset);
		const ssize_t want_size = fd_read_at(reference, want, COMPARE_BLOCK, offset);
		size_t at = 0;

		if (got_size < 0 || want_size < 0)
			return error_errno(err, (int)MIN(got_size, want_size), "read at %" PRIu64,
					   offset);
		if (got_size != want_size)
			return error_set(err, ERROR_FAILED, "%zd bytes at %" PRIu64 ", not %zd",
					 got_size, offset, want_size);
		if (got_size == 0)
			return 0;
		if (memcmp(got, want, (size_t)got_size) == 0)
			continue;
		while (got[at] == want[at])
			at++;
		return error_set(err, ERROR_FAILED, "byte %" PRIu64 " is %#x, not %#x", offset + at,
				 got[at], want[at]);
	}
}

/* One entry of one side. Files and directories are left open in `fd`. */
struct sight {
	struct stat status;
	struct buf text;
	int fd;
};

static void sight_release(struct sight *sight)
{
	buf_release(&sight->text);
	fd_cleanup(&sight->fd);
}

static int sight_take(struct sight *sight, int dir, const char *name)
{
	if (fstatat(dir, name, &sight->status, AT_SYMLINK_NOFOLLOW) < 0)
		return -errno;
	observe_status(&sight->text, &sight->status);
	if (S_ISLNK(sight->status.st_mode)) {
		char target[PATH_MAX] = "";

		if (readlinkat(dir, name, target, sizeof(target) - 1) < 0)
			return -errno;
		buf_add_string(&sight->text, " -> ");
		text_add_printable(&sight->text, target);
	}
	if (!S_ISREG(sight->status.st_mode) && !S_ISDIR(sight->status.st_mode))
		return 0;
	sight->fd = openat(dir, name, O_RDONLY | O_CLOEXEC);
	if (sight->fd < 0)
		return -errno;
	return observe_xattrs(&sight->text, sight->fd);
}

static int compare_text(const struct buf *got, const struct buf *want, struct error *err)
{
	if (text_equal(buf_string(got), buf_string(want)))
		return 0;
	return error_set(err, ERROR_FAILED, "[%s], not [%s]", buf_string(got), buf_string(want));
}

/* Two names share an inode number on one side exactly if they do on the other. */
static int pair_inodes(struct inode_pairs *pairs, struct inode_pair pair, struct error *err)
{
	for (size_t i = 0; i < pairs->count; i++) {
		const bool same_subject = pairs->items[i].subject == pair.subject;

		if (same_subject != (pairs->items[i].reference == pair.reference))
			return error_set(err, ERROR_FAILED, "%s",
					 same_subject ? "has another file's inode number"
						      : "lost the inode number of its hard links");
		if (same_subject)
			return 0;
	}
	*ARRAY_PUSH(pairs->items, pairs->count) = pair;
	return 0;
}

static int compare_dirs(int subject, int reference, struct inode_pairs *pairs, struct error *err);

static int compare_entries(int subject, int reference, const char *name, struct inode_pairs *pairs,
			   struct error *err)
{
	RELEASE(sight) struct sight got = { .fd = -1 };
	RELEASE(sight) struct sight want = { .fd = -1 };
	int result = sight_take(&got, subject, name);

	if (result == 0)
		result = sight_take(&want, reference, name);
	if (result < 0)
		return error_errno(err, result, "cannot be read");
	TRY(compare_text(&got.text, &want.text, err));
	TRY(pair_inodes(pairs, (struct inode_pair){ got.status.st_ino, want.status.st_ino }, err));
	if (S_ISREG(want.status.st_mode))
		return compare_files(got.fd, want.fd, err);
	return S_ISDIR(want.status.st_mode) ? compare_dirs(got.fd, want.fd, pairs, err) : 0;
}

static int compare_dirs(int subject, int reference, struct inode_pairs *pairs, struct error *err)
{
	RELEASE(buf) struct buf got = { 0 };
	RELEASE(buf) struct buf want = { 0 };
	RELEASE(strvec) struct strvec names = { 0 };
	int result = observe_listing(&got, subject, ".");

	if (result == 0)
		result = observe_listing(&want, reference, ".");
	if (result < 0)
		return error_errno(err, result, "cannot be listed");
	TRY(compare_text(&got, &want, err));
	TRY(dir_list(reference, ".", &names, err));
	for (size_t i = 0; i < names.count; i++) {
		result = compare_entries(subject, reference, names.items[i], pairs, err);
		if (result < 0)
			return error_wrap(err, result, "%.20s", names.items[i]);
	}
	return 0;
}

int compare_trees(int subject, int reference, struct error *err)
{
	struct inode_pairs pairs = { 0 };
	const int result = compare_dirs(subject, reference, &pairs, err);

	free(pairs.items);
	return result;
}
