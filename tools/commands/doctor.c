#include "sandbox/doctor/doctor.h"
#include "tools/cli/output.h"

/* Fixed widths, so that each line can be printed as soon as its check has ended. */
#define STATUS_WIDTH 7
#define CHECK_WIDTH 18

struct tally {
	struct invocation *call;
	struct buf failed;
};

static void print_finding(void *context, const struct finding *finding)
{
	struct tally *tally = context;
	cJSON *object = json_push_object(json_get(tally->call->result, "checks"));
	const char *status = finding_status_name(finding->status);

	json_add_string(object, "name", finding->check);
	json_add_string(object, "status", status);
	json_add_string(object, "detail", finding->detail);
	json_add_string(object, "fix", finding->fix);
	output_line(tally->call, "%-*s  %-*s  %s", STATUS_WIDTH, status, CHECK_WIDTH,
		    finding->check, finding->detail);
	if (finding->fix)
		output_line(tally->call, "%*s  %*s  %s", STATUS_WIDTH, "", CHECK_WIDTH,
			    "fix:", finding->fix);
	if (finding->status == FINDING_FAILED)
		buf_printf(&tally->failed, "%s%s", tally->failed.size ? ", " : "", finding->check);
}

static int run_doctor(struct invocation *call, struct error *err)
{
	struct tally tally = { .call = call };
	AUTO_FREE char *failed = NULL;

	cJSON_AddArrayToObject(call->result, "checks");
	doctor_examine(print_finding, &tally);
	failed = buf_take(&tally.failed);
	return *failed ? error_set(err, ERROR_FAILED, "these checks failed: %s", failed) : 0;
}

const struct command command_doctor = {
	.name = "doctor",
	.summary = "check this host and the store, and say how to mend what is wrong",
	.run = run_doctor,
};
