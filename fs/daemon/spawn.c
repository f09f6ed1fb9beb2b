#include "fs/daemon/spawn.h"

#include <fcntl.h>
#include <inttypes.h>

#define EXIT_CANNOT_EXECUTE 126

/* Copies go above their targets first, so that no move overwrites the source of another. */
static bool place_descriptors(const struct spawn *spawn)
{
	int copies[WORKER_FD_END];

	for (int fd = WORKER_FD_DEVICE; fd < WORKER_FD_END; fd++)
		if ((copies[fd] = fcntl(spawn->fds[fd], F_DUPFD, WORKER_FD_END)) < 0)
			return false;
	for (int fd = WORKER_FD_DEVICE; fd < WORKER_FD_END; fd++)
		if (dup2(copies[fd], fd) < 0)
			return false;
	closefrom(WORKER_FD_END);
	return true;
}

int spawn_worker(const struct spawn *spawn, pid_t *out, struct error *err)
{
	AUTO_FREE char *restarts = xasprintf("%" PRIu64, spawn->restarts);
	char *const argv[] = { "carrelfs", "serve", (char *)spawn->dir, restarts, NULL };
	const pid_t pid = fork();

	if (pid < 0)
		return error_errno(err, errno, "cannot start a worker");
	if (pid == 0 && !place_descriptors(spawn))
		_exit(EXIT_CANNOT_EXECUTE);
	if (pid == 0 && spawn->restarts) {
		fexecve(WORKER_FD_PROGRAM, argv, environ);
		_exit(EXIT_CANNOT_EXECUTE);
	}
	*out = pid;
	return 0;
}
