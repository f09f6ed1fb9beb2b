/* One run of the program: parse, run the command, report. */
#pragma once

#include "tools/cli/command.h"

/* Gives the exit status. `root` is the group of all commands, and may have the option "version". */
int dispatch(const struct command *root, int argc, char **argv);
