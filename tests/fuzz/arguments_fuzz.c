/* Any command line, a word to a line, is a usage error or has the operands that its row asks for.
 */
#include <assert.h>
#include <string.h>

#include "tools/cli/parse.h"
#include "tools/cli/state.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static int run(struct invocation *call, struct error *err)
{
	uint64_t quota = 0;

	assert(call->operands.count == 1 || call->operands.count == 2);
	return option_size(call, "quota", &quota, err);
}

static const struct option_spec options[] = {
	{ "quota", "SIZE", "", false },
	{ "write", "GLOB", "", true },
	{ "force", NULL, "", false },
	{ 0 },
};
static const struct command leaf = {
	.name = "run",
	.operands = "A [B] -- COMMAND...",
	.options = options,
	.flags = COMMAND_RUNS | COMMAND_READS,
	.run = run,
};
static const struct command *const leaves[] = { &leaf, NULL };
static const struct command group = { .name = "group", .children = leaves };
static const struct command *const rows[] = { &group, &leaf, NULL };
static const struct command root = { .name = "carrel", .children = rows };

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO_FREE char *text = xstrndup((const char *)data, size);
	RELEASE(invocation) struct invocation call;
	struct error err;

	invocation_init(&call, &root);
	for (char *rest = text; rest;)
		strvec_add(&call.arguments, strsep(&rest, "\n"));
	if (parse_arguments(&call, &err) < 0 || parse_check_complete(&call, &err) < 0 ||
	    call.command->run(&call, &err) < 0)
		assert(err.code == ERROR_USAGE);
	return 0;
}
