/*
 * The model test of one file's bytes: reads, writes, truncates, holes and a shared mapping that
 * lasts through checkpoints. See support/model.h for its usage.
 */
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>

#include "store/objects/meta.h"
#include "tests/programs/support/model.h"

#define FILE_NAME "file"
#define FILE_MAX (8 * CHUNK_SIZE)
/* One transfer can cover a whole chunk and a part of each neighbour. */
#define TRANSFER_MAX (2 * CHUNK_SIZE)
#define PAGE 4096

struct open_file {
	int fd;
	char *map; /* FILE_MAX bytes, of which only those within the file may be touched */
};

struct step {
	const struct operation *operation;
	size_t offset;
	size_t size;
	size_t source;
	char data[TRANSFER_MAX];
};

struct call {
	const struct step *step;
	struct open_file *file;
	size_t file_size;
	size_t inside; /* how much of the step's range lies within the file */
	int dir;
	struct buf *seen;
};

struct operation {
	const char *name;
	int64_t (*apply)(const struct call *call);
};

struct file_model {
	struct step step;
	struct open_file files[SIDES];
};

static void file_close(struct open_file *file)
{
	if (file->map)
		munmap(file->map, FILE_MAX);
	fd_cleanup(&file->fd);
	*file = (struct open_file){ .fd = -1 };
}

static int file_open(struct open_file *file, int dir)
{
	void *map = NULL;

	file->fd = openat(dir, FILE_NAME, O_RDWR | O_CREAT | O_CLOEXEC, 0644);
	if (file->fd < 0)
		return -errno;
	map = mmap(NULL, FILE_MAX, PROT_READ | PROT_WRITE, MAP_SHARED, file->fd, 0);
	if (map == MAP_FAILED)
		return -errno;
	file->map = map;
	return 0;
}

static int64_t do_read(const struct call *call)
{
	const struct step *step = call->step;
	const ssize_t got = pread(call->file->fd, buf_reserve(call->seen, step->size), step->size,
				  (off_t)step->offset);

	if (got < 0)
		return -errno;
	buf_resize(call->seen, (size_t)got);
	return got;
}

/* Drops the kernel's pages first, so that the filesystem has to answer. */
static int64_t do_read_afresh(const struct call *call)
{
	if (madvise(call->file->map, FILE_MAX, MADV_DONTNEED) < 0)
		return -errno;
	TRY(-posix_fadvise(call->file->fd, 0, 0, POSIX_FADV_DONTNEED));
	return do_read(call);
}

static int64_t do_write(const struct call *call)
{
	const struct step *step = call->step;

	return model_result(pwrite(call->file->fd, step->data, step->size, (off_t)step->offset));
}

static int64_t do_append(const struct call *call)
{
	AUTO_CLOSE int fd = openat(call->dir, FILE_NAME, O_WRONLY | O_APPEND | O_CLOEXEC);
	const size_t size = MIN(call->step->size, FILE_MAX - call->file_size);

	return fd < 0 ? -errno : model_result(write(fd, call->step->data, size));
}

static int64_t do_map_read(const struct call *call)
{
	buf_add(call->seen, call->file->map + call->step->offset, call->inside);
	return 0;
}

static int64_t do_map_write(const struct call *call)
{
	memcpy(call->file->map + call->step->offset, call->step->data, call->inside);
	return 0;
}

static int64_t do_truncate(const struct call *call)
{
	return model_result(ftruncate(call->file->fd, (off_t)call->step->offset));
}

static int64_t allocate(const struct call *call, int mode)
{
	return model_result(fallocate(call->file->fd, mode, (off_t)call->step->offset,
				      (off_t)call->step->size));
}

static int64_t do_allocate(const struct call *call)
{
	return allocate(call, call->step->source % 2 ? FALLOC_FL_KEEP_SIZE : 0);
}

static int64_t do_punch(const struct call *call)
{
	return allocate(call, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE);
}

static int64_t do_zero(const struct call *call)
{
	return allocate(call,
			FALLOC_FL_ZERO_RANGE | (call->step->source % 2 ? FALLOC_FL_KEEP_SIZE : 0));
}

static int64_t do_copy(const struct call *call)
{
	off_t from = (off_t)call->step->source;
	off_t to = (off_t)call->step->offset;
	size_t left = call->step->size;
	ssize_t copied = 1;

	/* A copy may be short, and a second one must not take up what the first added. */
	left = MIN(left, call->file_size - MIN(call->file_size, call->step->source));
	for (; left > 0 && copied > 0; left -= (size_t)copied) {
		copied = copy_file_range(call->file->fd, &from, call->file->fd, &to, left, 0);
		if (copied < 0)
			return -errno;
	}
	return (int64_t)left;
}

/* Where holes are is up to the filesystem, but what it calls one must read as zeros. */
static int64_t do_seek(const struct call *call)
{
	off_t hole = 0;
	off_t data = 0;

	/* Only flushed stores to the mapping can count as data. */
	if (msync(call->file->map, FILE_MAX, MS_SYNC) < 0)
		return -errno;
	hole = lseek(call->file->fd, (off_t)call->step->offset, SEEK_HOLE);
	if (hole < 0)
		return -errno;
	data = lseek(call->file->fd, hole, SEEK_DATA);
	if (data < 0 && errno != ENXIO)
		return -errno;
	for (size_t at = (size_t)hole; at < (data < 0 ? call->file_size : (size_t)data); at++)
		if (call->file->map[at] != 0)
			return (int64_t)at + 1;
	return 0;
}

static int64_t do_reopen(const struct call *call)
{
	file_close(call->file);
	return 0;
}

static int64_t do_open_truncating(const struct call *call)
{
	AUTO_CLOSE int fd = openat(call->dir, FILE_NAME, O_WRONLY | O_TRUNC | O_CLOEXEC);

	return fd < 0 ? -errno : 0;
}

static const struct operation usual[] = {
	{ "read", do_read },	       { "read", do_read },	    { "write", do_write },
	{ "write", do_write },	       { "write", do_write },	    { "append", do_append },
	{ "map_read", do_map_read },   { "map_read", do_map_read }, { "map_write", do_map_write },
	{ "map_write", do_map_write }, { "punch", do_punch },	    { "copy", do_copy },
};

/* These are slow, or undo much of what came before. */
static const struct operation occasional[] = {
	{ "truncate", do_truncate }, { "truncate", do_truncate }, { "allocate", do_allocate },
	{ "zero", do_zero },	     { "reopen", do_reopen },	  { "read_afresh", do_read_afresh },
};

static const struct operation rare[] = {
	{ "seek", do_seek },
	{ "seek", do_seek },
	{ "open_truncating", do_open_truncating },
};

/* Faults gather at the edges of pages and chunks. */
static size_t choose_offset(struct dice *dice)
{
	static const size_t alignments[] = { 1, 1, PAGE, CHUNK_SIZE };
	const size_t alignment = DICE_PICK(dice, alignments);
	const size_t offset = dice_below(dice, FILE_MAX) / alignment * alignment;
	const size_t before = dice_one_in(dice, 4) ? dice_size(dice, PAGE) : 0;

	return offset - MIN(offset, before);
}

static void choose(void *state, struct dice *dice, int reference, struct buf *description)
{
	struct step *step = &((struct file_model *)state)->step;
	size_t size = 0;

	(void)reference;
	if (dice_one_in(dice, 300))
		step->operation = &DICE_PICK(dice, rare);
	else if (dice_one_in(dice, 12))
		step->operation = &DICE_PICK(dice, occasional);
	else
		step->operation = &DICE_PICK(dice, usual);
	step->offset = choose_offset(dice);
	step->source = choose_offset(dice);
	size = dice_one_in(dice, 40) ? CHUNK_SIZE : dice_size(dice, TRANSFER_MAX);
	step->size = MIN(size, FILE_MAX - step->offset);
	if (dice_one_in(dice, 10))
		memset(step->data, 0, step->size);
	else
		dice_fill(dice, step->data, step->size);
	buf_printf(description, "%s offset=%zu size=%zu source=%zu", step->operation->name,
		   step->offset, step->size, step->source);
}

static int64_t apply(void *state, enum side side, int dir, struct buf *seen)
{
	struct file_model *model = state;
	const struct step *step = &model->step;
	struct call call = { .step = step, .file = &model->files[side], .dir = dir, .seen = seen };
	struct stat status;
	int64_t result = 0;

	if (!call.file->map)
		TRY(file_open(call.file, dir));
	if (fstat(call.file->fd, &status) < 0)
		return -errno;
	call.file_size = (size_t)status.st_size;
	call.inside = MIN(step->size, call.file_size - MIN(call.file_size, step->offset));
	result = step->operation->apply(&call);
	buf_printf(seen, " in a file of %zu", call.file_size);
	return result;
}

static void let_go(void *state, enum side side)
{
	file_close(&((struct file_model *)state)->files[side]);
}

int main(int argc, char **argv)
{
	AUTO_FREE struct file_model *state = xcalloc(1, sizeof(*state));

	state->files[SUBJECT].fd = state->files[REFERENCE].fd = -1;
	return (int)model_main(&(struct model){ state, choose, apply, let_go }, argc, argv);
}
