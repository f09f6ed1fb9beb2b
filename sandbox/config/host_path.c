#include "sandbox/config/host_path.h"

#include <limits.h>
#include <mntent.h>
#include <stdio.h>

#include "store/util/file.h"
#include "store/util/text.h"

char *host_path(const struct settings *from, const char *path)
{
	AUTO_FREE char *base = from ? path_parent(from->path) : NULL;

	return settings_location(path, base);
}

int host_list_mounts(struct strvec *out, struct error *err)
{
	FILE *table = setmntent("/proc/self/mounts", "re");
	char line[2 * PATH_MAX];
	struct mntent entry;

	if (!table)
		return error_errno(err, errno, "cannot read /proc/self/mounts");
	while (getmntent_r(table, &entry, line, sizeof(line)))
		if (text_equal(entry.mnt_type, "fuse.carrel"))
			strvec_add(out, entry.mnt_dir);
	endmntent(table);
	return 0;
}
