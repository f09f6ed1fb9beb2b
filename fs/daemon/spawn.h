/* Starting a worker process with the descriptors of daemon.h. */
#pragma once

#include <sys/types.h>

#include "fs/daemon/daemon.h"

struct spawn {
	int fds[WORKER_FD_END]; /* what each is to be a copy of */
	const char *dir;
	uint64_t restarts;
};

/*
 * The first worker is only forked, which saves loading the program again: in it, `out` is 0 and the
 * caller goes on to worker_main. Later ones come from a supervisor with threads, and are executed.
 */
int spawn_worker(const struct spawn *spawn, pid_t *out, struct error *err);
