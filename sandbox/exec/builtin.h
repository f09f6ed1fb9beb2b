/* The requests that are no program. They run in a child, with the rights of any other command. */
#pragma once

#include "sandbox/exec/request.h"

/* Gives the exit status. A failure is written to standard error as a JSON object with "error". */
int builtin_run(const struct exec_request *request, const struct exec_world *world);
