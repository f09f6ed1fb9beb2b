/*
 * The heap: one sparse host file that holds every byte written since the last checkpoint. Making or
 * deleting a file in modules/ therefore makes or deletes none on the host.
 *
 * Addresses only rise, and dead ranges are given back by punching holes. The owner's lock covers
 * everything but heap_read, heap_sync and heap_punch.
 */
#pragma once

#include "store/util/error.h"

struct heap {
	int fd;
	uint64_t next;	 /* the lowest address not yet given out */
	uint64_t frozen; /* a checkpoint is reading the bytes below this, which must not change */
	uint64_t era;	 /* rises whenever room that was set aside is taken back */
};

/* Addresses set aside behind a file's last bytes. A zeroed struct is none. */
struct heap_room {
	uint64_t next;
	uint64_t end;
	uint64_t era;
};

int heap_open(struct heap *heap, int dir, bool writable, struct error *err);
void heap_release(struct heap *heap);

/*
 * Addresses for `length` bytes. Files that grow in turn would interleave in tiny extents, so one
 * that has been overtaken gets `room` in proportion to its `size`.
 */
uint64_t heap_allocate(struct heap *heap, struct heap_room *room, uint64_t length, uint64_t size);
/* Ends all room, so that every later allocation lies at or above the result. */
uint64_t heap_fence(struct heap *heap);

/* These give 0 or a negative errno. */
int heap_write(const struct heap *heap, uint64_t address, const void *data, size_t size);
int heap_reserve(const struct heap *heap, uint64_t address, uint64_t length);
int heap_read(const struct heap *heap, uint64_t address, void *out, size_t size);
int heap_sync(const struct heap *heap);
void heap_punch(const struct heap *heap, uint64_t start, uint64_t end);
/* Starts again at address 0. Nothing durable may refer to the old content. */
void heap_reset(struct heap *heap);
