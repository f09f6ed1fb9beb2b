#include "fs/client/remains.h"

#include <sys/vfs.h>

#include "fs/daemon/mountinfo.h"
#include "store/util/file.h"

int remains_unmount(const char *dir, struct error *err)
{
	struct statfs status;

	/* The kernel would answer a stat from its cache, but has none for statfs. */
	while (mountinfo_device(dir) && statfs(dir, &status) < 0 &&
	       (errno == ENOTCONN || errno == ECONNABORTED))
		TRY(mountinfo_unmount(dir, true, err));
	return 0;
}

bool remains_were_saved(const struct mount_record *record)
{
	AUTO_CLOSE int fd = openat(record->dir, MOUNT_RESULT, O_RDONLY | O_CLOEXEC);
	AUTO(cJSON) cJSON *result = result_read(fd);

	return record->spec.read_only || (result && !json_get(result, "error"));
}
