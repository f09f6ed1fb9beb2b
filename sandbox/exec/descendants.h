/*
 * Ending a whole process tree. The caller is a child subreaper, so a descendant that leaves its
 * group or loses its parent still comes back to it.
 */
#pragma once

#include <sys/types.h>

#include "store/util/mem.h"

/* Sends SIGKILL to each child that is not among the `count` of `spared`. */
void descendants_kill_children(const pid_t *spared, size_t count);
/* Kills and reaps until none is left. */
void descendants_kill_all(void);
