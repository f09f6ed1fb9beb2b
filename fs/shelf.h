/*
 * The snapshots that a daemon has open, and one thread's way to read them.
 *
 * Code that serves the kernel never waits for the store. It reads with `cached_only`, and passes
 * -EWOULDBLOCK up before it has changed anything; its caller then runs access_fetch on another
 * thread, with no lock held, and starts the request over.
 */
#pragma once

#include "store/objects/snapshot.h"

/* Thread-safe. Snapshots that nobody is reading are closed once there are many. */
struct shelf;

struct shelf *shelf_new(struct repo *repo);
void shelf_free(struct shelf *shelf);

/* More than one request ever needs at once. */
#define ACCESS_KEPT_OBJECTS 16

/* Set `shelf`, `err` and `reading.cached_only`; zero the rest. */
struct access {
	struct shelf *shelf;
	struct reading reading;
	struct error *err; /* says why, whenever a call fails with -EIO */
	/* The latest fetches, held so that they are still there when the request starts over. */
	struct object *kept[ACCESS_KEPT_OBJECTS];
	unsigned fetches;
};

void access_release(struct access *access);
/* The reading, turned to the snapshot `id`. */
struct reading *access_snapshot(struct access *access, const struct hash *id);
/* Waits for the object whose absence made a call fail with -EWOULDBLOCK. */
int access_fetch(struct access *access);

/* A store's result as a system call may see it: every failure but a miss is -EIO. */
static inline int access_result(int result)
{
	return result >= 0 || result == -EWOULDBLOCK ? result : -EIO;
}

typedef int access_step_fn(void *context, struct access *access);
/* Runs `step` under `lock`, again after each miss, which is fetched with the lock released. */
int access_run(struct shelf *shelf, pthread_mutex_t *lock, access_step_fn *step, void *context,
	       struct error *err);
