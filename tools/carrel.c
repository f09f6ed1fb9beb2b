/* The command line. Each row is defined in tools/commands/NAME.c; --help lists them in this order.
 */
#include "tools/cli/dispatch.h"

/* clang-format off */
#define COMMANDS(X) \
	X(snapshot) X(session) X(mount) X(unmount) X(status) X(reload) \
	X(attachment) X(turn) X(checkpoint) X(restore) X(fork) X(diff) X(deliver) X(log) \
	X(run) X(sandbox) X(skill) X(export) X(import) X(url) X(upload) X(serve) \
	X(cache) X(gc) X(fsck) X(doctor) X(completion) X(internal)
/* clang-format on */

#define DECLARE(name) extern const struct command command_##name __attribute__((weak));
#define ROW(name) &command_##name,
COMMANDS(DECLARE)

static const struct option_spec options[] = {
	{ "version", NULL, "print the versions of the program and of its formats", false },
	{ 0 },
};

int main(int argc, char **argv)
{
	const struct command *const rows[] = { COMMANDS(ROW) };
	const struct command *present[ARRAY_SIZE(rows) + 1] = { 0 };
	const struct command root = {
		.name = "carrel",
		.summary = "workspaces for agent sandboxes, mounted from S3 or a directory",
		.options = options,
		.children = present,
	};

	for (size_t i = 0, count = 0; i < ARRAY_SIZE(rows); i++)
		if (rows[i])
			present[count++] = rows[i];
	return dispatch(&root, argc, argv);
}
