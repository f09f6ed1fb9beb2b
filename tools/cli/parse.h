/* From the words that were typed to a command, its options and its operands. */
#pragma once

#include "tools/cli/command.h"

/*
 * Fills `call` from `call->arguments`; ERROR_USAGE suggests what was meant. `command` and `json`
 * are set as well as can be even then. `help WORD...` is read as `WORD... --help`.
 */
int parse_arguments(struct invocation *call, struct error *err);
/* Refuses too few or too many operands, and a group without one of its commands. */
int parse_check_complete(const struct invocation *call, struct error *err);
