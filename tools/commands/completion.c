#include "tools/cli/complete.h"

static int run_completion(struct invocation *call, struct error *err)
{
	(void)err;
	complete_words(call, &call->operands);
	return 0;
}

const struct command command_completion = {
	.name = "completion",
	.summary = "tell a shell what may follow",
	.operands = "[WORD...]",
	.flags = COMMAND_HIDDEN,
	.run = run_completion,
};
