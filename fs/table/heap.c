#include "fs/table/heap.h"

#include <sys/stat.h>

#include "store/util/file.h"

#define HEAP_FILE "heap"
#define BLOCK_SIZE (4 * KIB)
#define ROOM_MAX (16 * MIB)

int heap_open(struct heap *heap, int dir, bool writable, struct error *err)
{
	AUTO_CLOSE int fd =
		openat(dir, HEAP_FILE, O_CLOEXEC | (writable ? O_RDWR | O_CREAT : O_RDONLY), 0600);
	struct stat status;

	if (fd < 0 || fstat(fd, &status) < 0)
		return error_errno(err, errno, "cannot open the session's heap");
	*heap = (struct heap){ .fd = TAKE_FD(fd), .next = (uint64_t)status.st_size, .era = 1 };
	return 0;
}

void heap_release(struct heap *heap)
{
	fd_cleanup(&heap->fd);
	heap->fd = -1;
}

uint64_t heap_allocate(struct heap *heap, struct heap_room *room, uint64_t length, uint64_t size)
{
	const bool current = room->era == heap->era;

	if (!current || room->end != heap->next) {
		if (!current || room->end - room->next < length) {
			/* Whole blocks that start on a block are cheaper for the host to take. */
			if (length % BLOCK_SIZE == 0)
				heap->next = roundup(heap->next, BLOCK_SIZE);
			room->next = heap->next;
			heap->next += length + (current ? MIN(size, ROOM_MAX) : 0);
			room->end = heap->next;
			room->era = heap->era;
		}
	} else if (room->end - room->next < length) {
		heap->next = room->next + length;
		room->end = heap->next;
	}
	room->next += length;
	return room->next - length;
}

uint64_t heap_fence(struct heap *heap)
{
	heap->era++;
	return heap->next;
}

int heap_write(const struct heap *heap, uint64_t address, const void *data, size_t size)
{
	return fd_write_at(heap->fd, data, size, address);
}

int heap_reserve(const struct heap *heap, uint64_t address, uint64_t length)
{
	return fallocate(heap->fd, 0, (off_t)address, (off_t)length) < 0 ? -errno : 0;
}

int heap_read(const struct heap *heap, uint64_t address, void *out, size_t size)
{
	const ssize_t got = fd_read_at(heap->fd, out, size, address);

	if (got < 0)
		return (int)got;
	return (size_t)got == size ? 0 : -EIO;
}

int heap_sync(const struct heap *heap)
{
	return fdatasync(heap->fd) < 0 ? -errno : 0;
}

void heap_punch(const struct heap *heap, uint64_t start, uint64_t end)
{
	start = roundup(start, BLOCK_SIZE);
	end -= end % BLOCK_SIZE;
	/* A host that cannot punch gets its space back at the next heap_reset. */
	if (start < end)
		(void)fallocate(heap->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)start,
				(off_t)(end - start));
}

void heap_reset(struct heap *heap)
{
	if (ftruncate(heap->fd, 0) == 0)
		heap->next = 0;
	heap->era++;
}
