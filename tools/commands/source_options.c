#include "tools/commands/source_options.h"

#include <inttypes.h>
#include <string.h>

#include "store/util/crash.h"
#include "store/util/text.h"
#include "tools/cli/output.h"

const struct option_spec source_option_rows[] = {
	{ "include", "GLOB", "take only what matches", true },
	{ "exclude", "GLOB", "leave out what matches", true },
	{ "preset", "sdk", "leave out node_modules, dist and every dot-name", false },
	SOURCE_LIMIT_ROWS,
	{ 0 },
};

int source_limits_parse(const struct invocation *call, uint64_t *max_entries, uint64_t *max_bytes,
			struct error *err)
{
	TRY(option_count(call, "max-entries", max_entries, err));
	TRY(option_size(call, "max-bytes", max_bytes, err));
	if ((option_given(call, "max-entries") && *max_entries == 0) ||
	    (option_given(call, "max-bytes") && *max_bytes == 0))
		return error_set(err, ERROR_USAGE, "--max-entries and --max-bytes must be above 0");
	return 0;
}

int source_arguments_parse(struct invocation *call, struct source_arguments *out, struct error *err)
{
	struct source_options *options = &out->options;
	const char *preset = option_value(call, "preset");

	if (preset && strcmp(preset, "sdk") != 0)
		return error_set(err, ERROR_USAGE, "unknown preset '%s'; the only one is 'sdk'",
				 preset);
	TRY(source_limits_parse(call, &options->max_entries, &options->max_bytes, err));
	/* The preset comes first, so that --exclude '!NAME' can take a part of it back. */
	if (preset)
		strvec_add_all(&options->exclude, "node_modules", "dist", ".*", NULL);
	strvec_extend(&options->exclude, option_values(call, "exclude"));
	options->include = *option_values(call, "include");
	options->progress = output_progress;
	options->progress_context = call;
	return 0;
}

void source_arguments_release(struct source_arguments *arguments)
{
	strvec_release(&arguments->options.exclude);
}

void source_print_left_out(struct invocation *call, const struct source_report *report)
{
	const struct {
		const char *member;
		const char *one;
		const char *many;
		uint64_t count;
	} kinds[] = {
		{ "symlinks", "symlink", "symlinks", report->symlinks },
		{ "special_files", "special file", "special files", report->special_files },
		{ "excluded", "excluded entry", "excluded entries", report->excluded },
		{ "own_directories", "directory of Carrel's own", "directories of Carrel's own",
		  report->own_directories },
	};
	cJSON *left_out = cJSON_AddObjectToObject(call->result, "left_out");
	RELEASE(buf) struct buf line = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
		json_add_uint(left_out, kinds[i].member, kinds[i].count);
		if (kinds[i].count > 0)
			buf_printf(&line, "%s%" PRIu64 " %s", line.size > 0 ? ", " : "",
				   kinds[i].count,
				   kinds[i].count == 1 ? kinds[i].one : kinds[i].many);
	}
	if (line.size > 0)
		output_note(call, "left out: %s", line.data);
}

int source_publish(struct invocation *call, struct repo *repo, const char *name,
		   const struct source_report *report, struct error *err)
{
	const struct snapshot_summary *summary = &report->summary;

	crash_point("snapshot.before-name");
	TRY(name_save(repo, name, summary, err));
	crash_point("snapshot.after-name");
	json_add_string(call->result, "snapshot", name);
	snapshot_summary_encode(call->result, summary);
	json_add_uint(call->result, "directories", report->directories);
	json_add_uint(call->result, "new_bytes", report->written.new_bytes);
	json_add_uint(call->result, "stored_bytes", report->written.stored_bytes);
	output_line(call, "%s %s", name, hash_hex(&summary->id).text);
	output_note(call, "%" PRIu64 " file%s, %s, %s new", summary->files,
		    summary->files == 1 ? "" : "s", text_size(summary->bytes).text,
		    text_size(report->written.new_bytes).text);
	source_print_left_out(call, report);
	return 0;
}
