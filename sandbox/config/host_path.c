#include "sandbox/config/host_path.h"

#include "store/util/file.h"

char *host_path(const struct settings *from, const char *path)
{
	AUTO_FREE char *base = from ? path_parent(from->path) : NULL;

	return settings_location(path, base);
}
