/* Starting one request as a child, inside a sandbox. The caller has one thread. */
#pragma once

#include <sys/types.h>

#include "sandbox/exec/request.h"

/* The parent's ends, which do not block. Each is -1 once closed. */
struct child {
	pid_t pid; /* it leads a session */
	int input;
	int output;
	int errors;
	bool terminal; /* `input` and `output` are its master side */
};

void child_release(struct child *child);
/* A program that cannot be run is no failure here: the child says why, and exits as sh would. */
int child_start(const struct exec_request *request, const struct exec_world *world,
		struct child *out, struct error *err);
/* Closes one of the three ends, unless it is closed. */
void child_close(int *end);
void child_resize(const struct child *child, uint16_t rows, uint16_t columns);
