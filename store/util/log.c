#include "store/util/log.h"

#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "store/util/clock.h"
#include "store/util/file.h"
#include "store/util/text.h"

struct log {
	char *path;
	enum log_level level;
	uint64_t limit;
	pthread_mutex_t lock; /* guards `fd` */
	int fd;
};

const char *log_level_name(enum log_level level)
{
	static const char *const names[] = { "error", "warning", "info", "debug" };

	return names[level];
}

struct log *log_new(const char *path, enum log_level level, uint64_t limit)
{
	struct log *log = xmalloc(sizeof(*log));

	*log = (struct log){ .path = xstrdup(path), .level = level, .limit = limit, .fd = -1 };
	pthread_mutex_init(&log->lock, NULL);
	return log;
}

void log_free(struct log *log)
{
	if (!log)
		return;
	fd_cleanup(&log->fd);
	pthread_mutex_destroy(&log->lock);
	free(log->path);
	free(log);
}

/* Lets go of a file that is full or deleted. Of the processes that share it, the first moves it. */
static void retire_file(struct log *log)
{
	struct stat held;
	struct stat named;

	if (fstat(log->fd, &held) < 0 || (held.st_nlink && (uint64_t)held.st_size < log->limit))
		return;

	AUTO_CLOSE int fd = TAKE_FD(log->fd);
	AUTO_FREE char *older = xasprintf("%s.1", log->path);

	if (flock(fd, LOCK_EX | LOCK_NB) == 0 && stat(log->path, &named) == 0 &&
	    named.st_ino == held.st_ino)
		rename(log->path, older);
}

static void open_file(struct log *log)
{
	AUTO_FREE char *parent = path_parent(log->path);

	mkdir(parent, 0700);
	log->fd = open(log->path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
}

static void append(struct log *log, const struct buf *line)
{
	LOCK_SCOPE(&log->lock);

	if (log->fd < 0)
		open_file(log);
	if (log->fd < 0)
		return;
	retire_file(log);
	if (log->fd < 0)
		open_file(log);
	fd_write(log->fd, line->data, line->size);
}

void log_write(struct log *log, enum log_level level, const char *format, ...)
{
	if (!log || level > log->level)
		return;

	const int saved = errno;
	const int64_t now = clock_epoch_ms();
	const struct short_text time = text_time(now);
	RELEASE(buf) struct buf line = { 0 };
	va_list arguments;

	va_start(arguments, format);
	AUTO_FREE char *message = xvasprintf(format, arguments);
	va_end(arguments);
	buf_printf(&line, "%.*s.%03dZ %s [%d] ", (int)strcspn(time.text, "Z"), time.text,
		   (int)(now % SECOND_MS), log_level_name(level), getpid());
	text_add_printable(&line, message);
	buf_add_char(&line, '\n');
	append(log, &line);
	errno = saved;
}
