#include "sandbox/host_path.h"

#include <libgen.h>

#include "store/util/file.h"
#include "store/util/text.h"

char *host_path(const struct settings *from, const char *path)
{
	const char *home = getenv("HOME");
	AUTO_FREE char *joined = NULL;

	if (home && text_starts_with(path, "~/")) {
		joined = xasprintf("%s%s", home, path + 1);
	} else if (from && path[0] != '/') {
		AUTO_FREE char *file = xstrdup(from->path);

		joined = xasprintf("%s/%s", dirname(file), path);
	}
	return path_absolute(joined ? joined : path);
}
