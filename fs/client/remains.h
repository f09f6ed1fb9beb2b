/* What a mount leaves behind when its supervisor does not see it to its end. */
#pragma once

#include "fs/daemon/registry.h"

/* Unmounts the Carrel mounts on `dir` that have no daemon any more, whichever home made them. */
int remains_unmount(const char *dir, struct error *err);
/* Whether a worker that outlived its supervisor saved the work, or there was none to save. */
bool remains_were_saved(const struct mount_record *record);
