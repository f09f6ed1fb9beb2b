/* Ending the shared reader when no sandbox has used it for a while. */
#include <signal.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "fs/daemon/worker.h"
#include "store/util/clock.h"
#include "store/util/file.h"

struct lingering {
	int users;
	int64_t linger_ms;
};

/* Each user touches the file as it takes its shared lock. */
static struct timespec last_use(int users)
{
	struct stat status = { 0 };

	(void)fstat(users, &status);
	return status.st_mtim;
}

/* It keeps the lock to the end, so that the next user waits and then starts a new reader. */
static void *linger(void *argument)
{
	AUTO_FREE struct lingering *lingering = argument;
	struct timespec before;
	struct timespec after;

	(void)flock(lingering->users, LOCK_EX);
	do {
		before = last_use(lingering->users);
		(void)flock(lingering->users, LOCK_UN);
		clock_sleep_ms(lingering->linger_ms);
		(void)flock(lingering->users, LOCK_EX);
		after = last_use(lingering->users);
	} while (before.tv_sec != after.tv_sec || before.tv_nsec != after.tv_nsec);
	kill(getpid(), SIGTERM);
	return NULL;
}

int worker_start_lingering(struct worker *worker, struct error *err)
{
	AUTO_FREE char *path = xasprintf("%s" READER_USERS_SUFFIX, worker->record.path);
	AUTO_CLOSE int users = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
	pthread_t thread;

	if (users < 0)
		return error_errno(err, errno, "cannot open %s", path);

	struct lingering *lingering = xmalloc(sizeof(*lingering));
	*lingering = (struct lingering){ TAKE_FD(users), worker->repo->settings->reader_linger_ms };

	const int result = pthread_create(&thread, NULL, linger, lingering);
	if (result == 0)
		return -pthread_detach(thread);
	close(lingering->users);
	free(lingering);
	return error_errno(err, result, "cannot start a thread");
}
