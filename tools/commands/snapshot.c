#include <inttypes.h>

#include "store/util/text.h"
#include "tools/cli/output.h"
#include "tools/commands/source_options.h"

static int run_create(struct invocation *call, struct error *err)
{
	const char *name = call->operands.items[0];
	RELEASE(source_arguments) struct source_arguments arguments = { 0 };
	struct source_report report;
	struct repo *repo = NULL;

	TRY(source_arguments_parse(call, &arguments, err));
	TRY(name_check_new(name, err));
	TRY(invocation_repo(call, REPO_WRITE, &repo, err));
	TRY(source_import_for_name(repo, name, call->operands.items[1], &arguments.options, &report,
				   err));
	if (report.summary.files == 0 && report.excluded > 0)
		output_warning(call, "the patterns leave no file in snapshot '%s'", name);
	return source_publish(call, repo, name, &report, err);
}

/* A record without a name stands for a snapshot that was given by its id. */
static void encode_record(cJSON *object, const struct name_record *record)
{
	json_add_string(object, "snapshot", record->name);
	snapshot_summary_encode(object, &record->summary);
	if (record->name)
		json_add_time(object, "created_at", record->created_ms);
	else
		json_add_string(object, "created_at", NULL);
}

static int run_list(struct invocation *call, struct error *err)
{
	RELEASE(strvec) struct strvec names = { 0 };
	struct name_record *records = NULL;
	size_t count = 0;
	struct repo *repo = NULL;

	TRY(invocation_repo(call, REPO_READ, &repo, err));
	TRY(name_list(repo, &names, err));
	TRY(name_load_many(repo, &names, &records, &count, err));

	cJSON *list = cJSON_AddArrayToObject(call->result, "snapshots");
	AUTO(columns)
	struct columns *table = columns_new("SNAPSHOT", ">FILES", ">SIZE", "CREATED", "ID", NULL);

	for (size_t i = 0; i < count; i++) {
		const struct name_record *record = &records[i];

		encode_record(json_push_object(list), record);
		columns_add(table, "%s", record->name);
		columns_add(table, "%" PRIu64, record->summary.files);
		columns_add(table, "%s", text_size(record->summary.bytes).text);
		columns_add(table, "%s", text_time(record->created_ms).text);
		columns_add(table, "%.12s", hash_hex(&record->summary.id).text);
	}
	name_records_free(records, count);
	if (count > 0)
		columns_print(call, table);
	else
		output_note(call, "no snapshots yet; make one with 'carrel snapshot create'");
	return 0;
}

static int run_show(struct invocation *call, struct error *err)
{
	const char *name = call->operands.items[0];
	RELEASE(name_record) struct name_record record = { 0 };
	const struct snapshot_summary *summary = &record.summary;
	struct repo *repo = NULL;
	struct hash id;

	TRY(invocation_repo(call, REPO_READ, &repo, err));
	if (hash_parse(name, &id))
		TRY(name_resolve(repo, name, &record.summary, err));
	else
		TRY(name_load(repo, name, &record, err));
	encode_record(call->result, &record);
	if (record.name) {
		output_line(call, "snapshot  %s", record.name);
		output_line(call, "created   %s", text_time(record.created_ms).text);
	}
	output_line(call, "id        %s", hash_hex(&summary->id).text);
	output_line(call, "files     %" PRIu64, summary->files);
	output_line(call, "size      %s", text_size(summary->bytes).text);
	if (summary->skill_count > 0)
		output_line(call, "skills    %zu", summary->skill_count);
	return 0;
}

static int run_delete(struct invocation *call, struct error *err)
{
	const char *name = call->operands.items[0];
	struct repo *repo = NULL;

	TRY(invocation_repo(call, REPO_READ, &repo, err));
	TRY(name_delete(repo, name, err));
	json_add_string(call->result, "snapshot", name);
	output_note(call, "deleted the name '%s'; sessions that use its snapshot keep it", name);
	return 0;
}

static const struct command create = {
	.name = "create",
	.summary = "snapshot a directory, an archive or an S3 prefix",
	.operands = "NAME SOURCE",
	.shared_options = source_option_rows,
	.run = run_create,
};

static const struct command list = {
	.name = "list",
	.summary = "list the named snapshots",
	.flags = COMMAND_READS,
	.list_member = "snapshots",
	.run = run_list,
};

static const struct command show = {
	.name = "show",
	.summary = "describe a snapshot",
	.operands = "NAME",
	.flags = COMMAND_READS,
	.run = run_show,
};

static const struct command delete = {
	.name = "delete",
	.summary = "remove a snapshot's name",
	.operands = "NAME",
	.run = run_delete,
};

const struct command command_snapshot = {
	.name = "snapshot",
	.summary = "make and name immutable trees",
	.children = (const struct command *const[]){ &create, &list, &show, &delete, NULL },
};
