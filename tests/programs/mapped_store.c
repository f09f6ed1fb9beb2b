/*
 * mapped_store FILE: maps FILE shared and writable, and then obeys the lines of standard input.
 * "store TEXT" puts TEXT at the start of the mapping, and "sync" writes it back. Each line is
 * answered with "ok", "sigbus" or "failed".
 */
#include <fcntl.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "store/util/text.h"

/* A signal handler takes no context. */
static sigjmp_buf on_fault; // NOLINT(cppcoreguidelines-avoid-non-const-global-variables)

static void leave_fault(int signal_number)
{
	siglongjmp(on_fault, signal_number);
}

static const char *obey(const char *line, char *map, size_t size)
{
	if (sigsetjmp(on_fault, 1) != 0)
		return "sigbus";
	if (text_starts_with(line, "store ")) {
		const char *text = line + strlen("store ");

		memcpy(map, text, strnlen(text, size));
		return "ok";
	}
	return strcmp(line, "sync") == 0 && msync(map, size, MS_SYNC) == 0 ? "ok" : "failed";
}

int main(int argc, char **argv)
{
	AUTO_CLOSE int fd = argc == 2 ? open(argv[1], O_RDWR | O_CLOEXEC) : -1;
	struct stat status;
	char line[256];

	if (fd < 0 || fstat(fd, &status) < 0) {
		perror("mapped_store FILE");
		return 1;
	}

	const size_t size = (size_t)status.st_size;
	char *map = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	if (map == MAP_FAILED || signal(SIGBUS, leave_fault) == SIG_ERR) {
		perror("mmap");
		return 1;
	}
	while (fgets(line, sizeof(line), stdin))
		if (puts(obey(text_trim(line), map, size)) == EOF || fflush(stdout) == EOF)
			return 1;
	return 0;
}
