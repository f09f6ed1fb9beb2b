#include "store/upkeep/fsck.h"

#include <inttypes.h>

#include "store/util/text.h"
#include "tools/cli/output.h"

/* A person reads no more; --json has the rest. */
#define PRINTED_PATHS_MAX 20

static const char *const kind_names[] = {
	[FSCK_RECORD] = "record",
	[FSCK_SNAPSHOT] = "snapshot",
	[FSCK_CACHE] = "cache",
};

static void encode_problem(cJSON *object, const struct fsck_problem *problem)
{
	json_add_string(object, "kind", kind_names[problem->kind]);
	json_add_string(object, "message", problem->message);
	json_add_hash(object, "id", &problem->id);
	json_add_strings(object, "used_by", &problem->users);
	json_add_uint(object, "files", problem->files);
	json_add_strings(object, "paths", &problem->paths);
	json_add_bool(object, "repairable", problem->repairable);
	json_add_bool(object, "repaired", problem->repaired);
}

static void print_problem(const struct invocation *call, const struct fsck_problem *problem)
{
	const size_t printed = MIN(problem->paths.count, PRINTED_PATHS_MAX);
	const char *outlook = problem->repairable ? "repairable" : "no good copy";
	RELEASE(buf) struct buf subject = { 0 };

	for (size_t i = 0; i < problem->users.count; i++)
		buf_printf(&subject, "%s%s", i ? ", " : "", problem->users.items[i]);
	if (problem->kind == FSCK_SNAPSHOT)
		buf_printf(&subject, " (%.12s)", hash_hex(&problem->id).text);
	output_line(call, "%s: %s [%s]", subject.size ? subject.data : kind_names[problem->kind],
		    problem->message, problem->repaired ? "repaired" : outlook);
	for (size_t i = 0; i < printed; i++)
		output_line(call, "    %s", problem->paths.items[i]);
	if (problem->files > printed)
		output_line(call, "    and %" PRIu64 " more", problem->files - printed);
}

static int conclude(const struct fsck_report *report, bool repair, struct error *err)
{
	size_t left = 0;
	bool repairable = false;

	for (size_t i = 0; i < report->problem_count; i++) {
		left += !report->problems[i].repaired;
		repairable = repairable || report->problems[i].repairable;
	}
	if (!left)
		return 0;
	return error_set(
		err, ERROR_CORRUPT, "%zu %s; %s", left,
		left == 1 ? "problem remains" : "problems remain",
		repairable && !repair
			? "run 'carrel fsck --repair'"
			: "run 'carrel fsck --repair' here and on hosts that may have the data "
			  "cached, then create again or delete what is still damaged");
}

static int run(struct invocation *call, struct error *err)
{
	const struct fsck_options options = { option_given(call, "repair"), output_progress, call };
	RELEASE(fsck_report) struct fsck_report report = { 0 };
	struct repo *repo = NULL;

	TRY(invocation_repo(call, options.repair ? REPO_WRITE : REPO_READ, &repo, err));
	TRY(fsck_run(repo, &options, &report, err));

	cJSON *checked = cJSON_AddObjectToObject(call->result, "checked");
	cJSON *problems = cJSON_AddArrayToObject(call->result, "problems");

	json_add_uint(checked, "snapshots", report.snapshots);
	json_add_uint(checked, "packs", report.packs);
	json_add_uint(checked, "bytes", report.bytes);
	for (size_t i = 0; i < report.problem_count; i++) {
		encode_problem(json_push_object(problems), &report.problems[i]);
		print_problem(call, &report.problems[i]);
	}
	output_line(call, "checked %" PRIu64 " snapshot%s in %s of packs, and the cache%s",
		    report.snapshots, report.snapshots == 1 ? "" : "s",
		    text_size(report.bytes).text, report.problem_count ? "" : ": no problems");
	return conclude(&report, options.repair, err);
}

const struct command command_fsck = {
	.name = "fsck",
	.summary = "check the store, its sessions and the cache",
	.operands = "",
	.options =
		(const struct option_spec[]){
			{ .name = "repair",
			  .help = "mend what has a good copy in the cache or another pack" },
			{ 0 },
		},
	.run = run,
};
