#include "store/util/crash.h"

#include <signal.h>

#include "store/util/mem.h"

void crash_point(const char *name)
{
	const char *dir = secure_getenv("CARREL_CRASH_DIR");

	if (!dir || !*dir)
		return;

	const int saved = errno;
	AUTO_FREE char *path = xasprintf("%s/%s", dir, name);

	if (unlink(path) == 0)
		raise(SIGKILL);
	errno = saved;
}
