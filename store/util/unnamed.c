#include "store/util/unnamed.h"

#include <fcntl.h>

int file_open_unnamed(const char *dir, int *out_fd, struct error *err)
{
	AUTO_FREE char *path = xasprintf("%s/scratch.XXXXXX", dir);
	int fd = open(dir, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);

	if (fd < 0 && errno == EOPNOTSUPP) {
		fd = mkostemp(path, O_CLOEXEC);
		if (fd >= 0)
			unlink(path);
	}
	if (fd < 0 && errno == ENOENT)
		return error_set(err, ERROR_FAILED, "the directory %s has gone", dir);
	if (fd < 0)
		return error_errno(err, errno, "cannot make a temporary file in %s", dir);
	*out_fd = fd;
	return 0;
}
