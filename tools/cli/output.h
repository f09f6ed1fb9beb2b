/*
 * Output for people. Results go to standard output and are left out with --json; messages go to
 * standard error. All of it is escaped for a terminal, so names are passed as they are, and a line
 * holds no newline of its own.
 */
#pragma once

#include "tools/cli/command.h"

/* One line of the result, written at once. */
PRINTF_LIKE(2, 3) void output_line(const struct invocation *call, const char *format, ...);
/* One line about what was done, unless --json says it already. */
PRINTF_LIKE(2, 3) void output_note(const struct invocation *call, const char *format, ...);
/* "carrel: warning: ...", also with --json, whose result repeats it in "warnings". */
PRINTF_LIKE(2, 3) void output_warning(const struct invocation *call, const char *format, ...);
/* The same for each of a list. The result has the member then, even if that is empty. */
void output_warnings(const struct invocation *call, const struct strvec *warnings);

/*
 * With --json, prints the result now and not when the command returns: for a command that goes on
 * running. A later failure goes to standard error. Setting `call->result` to NULL prints none.
 */
void output_result(struct invocation *call);

/* Whether `fd` is a terminal and NO_COLOR is not set. */
bool output_wants_colour(int fd);

/* A progress_fn whose context is the invocation. It shows only on a terminal; thread-safe. */
void output_progress(void *call, uint64_t files, uint64_t bytes);

/* Aligned columns. A heading that starts with `>` aligns to the right; "" headings are hidden. */
struct columns;
__attribute__((sentinel)) struct columns *columns_new(const char *heading, ...);
void columns_free(struct columns *columns);
DEFINE_AUTO(columns, columns_free)
/* Fills the next cell, row by row. */
PRINTF_LIKE(2, 3) void columns_add(struct columns *columns, const char *format, ...);
void columns_print(const struct invocation *call, const struct columns *columns);
