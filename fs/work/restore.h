/* Restoring a desk to a snapshot. The caller holds the desk's `operation`; see work_restore. */
#pragma once

#include "fs/client/work.h"
#include "fs/work/desk.h"

int restore_desk(struct desk *desk, const struct hash *id, const char *label, bool force,
		 struct work_restored *out, struct error *err);
