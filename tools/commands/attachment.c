/* carrel attachment: add, list and remove. */
#include <fcntl.h>
#include <string.h>

#include "sandbox/attachment/attachment.h"
#include "store/util/text.h"
#include "tools/cli/output.h"
#include "tools/commands/session_options.h"

struct batch {
	struct attachment *items;
	size_t count;
};

static void batch_release(struct batch *batch)
{
	for (size_t i = 0; i < batch->count; i++)
		attachment_release(&batch->items[i]);
	free(batch->items);
}

static bool is_standard_input(const char *path)
{
	return strcmp(path, "-") == 0;
}

static int check_paths(const struct strvec *paths, const char *name, struct error *err)
{
	if (name && paths->count > 1)
		return error_set(err, ERROR_USAGE, "--name names one file, but %zu are given",
				 paths->count);
	for (size_t i = 0; i < paths->count; i++) {
		const char *path = paths->items[i];

		if (is_standard_input(path) && !name)
			return error_set(err, ERROR_USAGE,
					 "give a FILE, or --name for what is on standard input");
		if (!is_standard_input(path) && access(path, R_OK) < 0)
			return error_errno(err, errno, "cannot attach %s", path);
	}
	return 0;
}

static int store_file(struct repo *repo, const struct session *session, const char *path,
		      const char *name, struct attachment *out, struct error *err)
{
	AUTO_CLOSE int fd = is_standard_input(path) ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
						    : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);

	if (fd < 0)
		return error_errno(err, errno, "cannot attach %s", path);
	return attachment_store(repo, &session->settings, fd, name ? name : path, out, err);
}

static void encode_attachments(cJSON *object, const struct attachment *items, size_t count)
{
	cJSON *array = cJSON_AddArrayToObject(object, "attachments");

	for (size_t i = 0; i < count; i++)
		attachment_encode(json_push_object(array), &items[i]);
}

int session_attach_files(struct invocation *call, const char *session, const struct strvec *paths,
			 const char *name, bool report, struct error *err)
{
	AUTO(session) struct session *record = NULL;
	RELEASE(batch) struct batch batch = { 0 };
	struct repo *repo;

	if (paths->count == 0)
		return 0;
	TRY(check_paths(paths, name, err));
	TRY(invocation_repo(call, REPO_READ, &repo, err));
	TRY(session_load(repo, session, &record, err));
	TRY(attachment_check_room(record, paths->count, err));
	for (size_t i = 0; i < paths->count; i++)
		TRY(store_file(repo, record, paths->items[i], name,
			       ARRAY_PUSH(batch.items, batch.count), err));
	TRY(attachments_publish(repo, session, batch.items, batch.count, err));
	if (!report)
		return 0;

	json_add_string(call->result, "session", session);
	encode_attachments(call->result, batch.items, batch.count);
	for (size_t i = 0; i < batch.count; i++)
		output_line(call, "%s", batch.items[i].name);
	if (record->turn.open)
		output_note(call, "a turn is open, so attachments/ changes when it ends");
	return 0;
}

static struct strvec operands_after_session(const struct invocation *call)
{
	return (struct strvec){ call->operands.items + 1, call->operands.count - 1 };
}

static int run_add(struct invocation *call, struct error *err)
{
	RELEASE(strvec) struct strvec paths = { 0 };
	const struct strvec given = operands_after_session(call);

	strvec_extend(&paths, &given);
	if (paths.count == 0)
		strvec_add(&paths, "-");
	return session_attach_files(call, call->operands.items[0], &paths,
				    option_value(call, "name"), true, err);
}

static int run_list(struct invocation *call, struct error *err)
{
	AUTO(columns) struct columns *table = columns_new("NAME", "KIND", ">SIZE", "SHA256", NULL);
	AUTO(session) struct session *session = NULL;
	struct repo *repo;

	TRY(invocation_repo(call, REPO_READ, &repo, err));
	TRY(session_load(repo, call->operands.items[0], &session, err));

	const struct inputs *staged = &session->staged;

	json_add_string(call->result, "session", session->name);
	encode_attachments(call->result, staged->attachments, staged->attachment_count);
	for (size_t i = 0; i < staged->attachment_count; i++) {
		const struct attachment *attachment = &staged->attachments[i];

		columns_add(table, "%s", attachment->name);
		columns_add(table, "%s", attachment->kind);
		columns_add(table, "%s", text_size(attachment->size).text);
		columns_add(table, "%s", hash_hex(&attachment->sha256).text);
	}
	columns_print(call, table);
	return 0;
}

static int run_remove(struct invocation *call, struct error *err)
{
	const struct strvec names = operands_after_session(call);
	struct repo *repo;

	TRY(invocation_repo(call, REPO_READ, &repo, err));
	TRY(attachments_remove(repo, call->operands.items[0], &names, err));
	json_add_string(call->result, "session", call->operands.items[0]);
	json_add_strings(call->result, "removed", &names);
	for (size_t i = 0; i < names.count; i++)
		output_note(call, "removed %s", names.items[i]);
	return 0;
}

static const struct option_spec add_options[] = {
	{ "name", "NAME", "call the one file, or standard input, by this name", false },
	{ 0 },
};

static const struct command add_command = {
	.name = "add",
	.summary = "attach files, or standard input, and print the names that they got",
	.operands = "SESSION [FILE...]",
	.options = add_options,
	.run = run_add,
};

static const struct command list_command = {
	.name = "list",
	.summary = "list a session's attachments",
	.operands = "SESSION",
	.flags = COMMAND_READS,
	.list_member = "attachments",
	.run = run_list,
};

static const struct command remove_command = {
	.name = "remove",
	.summary = "remove attachments",
	.operands = "SESSION ATTACHMENT...",
	.run = run_remove,
};

const struct command command_attachment = {
	.name = "attachment",
	.summary = "add, list and remove the files in attachments/",
	.children = (const struct command *const[]){ &add_command, &list_command, &remove_command,
						     NULL },
};
