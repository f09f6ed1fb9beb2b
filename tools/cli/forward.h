/* Commands about a session that is mounted on another host run there. */
#pragma once

#include "tools/cli/command.h"

/*
 * Called before a command's `run`. If it sets `forwarded` and returns 0, the command has run
 * elsewhere: its output has been passed on, `call->exit_status` is its status, and nothing more is
 * printed. A failure is reported as the command's own.
 */
int forward_command(struct invocation *call, bool *forwarded, struct error *err);
