/* Starting a mount's supervisor. */
#pragma once

#include "fs/daemon/registry.h"

/*
 * Hands it the descriptors that hold MOUNT_LOCK and WORK_OWNER (-1 for none), and waits until the
 * mount is usable. After a failure nothing is mounted.
 */
int launch_supervisor(const struct settings *settings, const struct mount_record *record, int lock,
		      int owner, bool foreground, pid_t *out, struct error *err);
