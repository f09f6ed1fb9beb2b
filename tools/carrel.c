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

#define DECLARE(name) extern const struct command command_##name;
#define ROW(name) &command_##name,
COMMANDS(DECLARE)

static const struct option_spec options[] = {
	{ "version", NULL, "print the versions of the program and of its formats", false },
	{ 0 },
};

static const struct command *const commands[] = { COMMANDS(ROW) NULL };

static const struct command root = {
	.name = "carrel",
	.summary = "workspaces for agent sandboxes, mounted from S3 or a directory",
	.options = options,
	.children = commands,
};

int main(int argc, char **argv)
{
	return dispatch(&root, argc, argv);
}
