#include "tools/cli/dispatch.h"

#include <fcntl.h>
#include <signal.h>

#include "tools/cli/forward.h"
#include "tools/cli/help.h"
#include "tools/cli/output.h"
#include "tools/cli/parse.h"
#include "tools/cli/state.h"

#define STATUS_FAILED 1
#define STATUS_USAGE 2
/* As with env and timeout: a status that the command which was to run is unlikely to have. */
#define STATUS_CANNOT_RUN 125

/* Undoes what a careless parent can leave behind. */
static void prepare_process(void)
{
	/*
	 * A file that took the number of a closed stream would receive our output. The stand-in is
	 * open for reading alone, so that writing to it still fails.
	 */
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDONLY) < 0)
			break;
	/* If it is ignored, children are reaped unasked and their status is lost. */
	signal(SIGCHLD, SIG_DFL);
}

static void empty_result(struct invocation *call)
{
	cJSON_Delete(call->result);
	call->result = allocation_checked(cJSON_CreateObject());
	if (call->command->list_member)
		json_add_strings(call->result, call->command->list_member, NULL);
}

static int run_command(struct invocation *call, struct error *err)
{
	bool forwarded = false;

	TRY(invocation_export(call, err));
	TRY(forward_command(call, &forwarded, err));
	if (forwarded) {
		call->state->result_printed = true;
		return 0;
	}

	const int result = call->command->run(call, err);

	if (result < 0 && err->code == ERROR_NOT_FOUND && option_given(call, "missing-ok")) {
		empty_result(call);
		return 0;
	}
	return result;
}

static int execute(struct invocation *call, struct error *err)
{
	TRY(parse_arguments(call, err));
	if (option_given(call, "help") || call->arguments.count == 0) {
		help_print(call);
		call->exit_status = call->arguments.count ? 0 : STATUS_USAGE;
		return 0;
	}
	if (call->command == call->state->root && option_given(call, "version")) {
		help_print_version(call);
		return 0;
	}
	TRY(parse_check_complete(call, err));
	return run_command(call, err);
}

static int report_failure(struct invocation *call, const struct error *err)
{
	if (call->json && call->result && !call->state->result_printed)
		json_add_error(call->result, err);
	else
		output_error(call, err);
	if (call->command->flags & COMMAND_RUNS)
		return STATUS_CANNOT_RUN;
	return err->code == ERROR_USAGE ? STATUS_USAGE : STATUS_FAILED;
}

int dispatch(const struct command *root, int argc, char **argv)
{
	RELEASE(invocation) struct invocation call;
	struct error err = { .code = ERROR_FAILED, .message = "failed for an unknown reason" };

	prepare_process();
	invocation_init(&call, root);
	for (int i = 1; i < argc; i++)
		strvec_add(&call.arguments, argv[i]);

	int status = execute(&call, &err) < 0 ? report_failure(&call, &err) : call.exit_status;

	output_result(&call);
	if (output_finish(&call, &err) < 0) {
		call.state->result_printed = true;
		status = report_failure(&call, &err);
	}
	return status;
}
