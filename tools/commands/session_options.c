#include "tools/commands/session_options.h"

#include <string.h>

#include "store/util/text.h"
#include "tools/cli/output.h"

enum value_form {
	FORM_WORD,
	FORM_SIZE,
	FORM_COUNT,
	FORM_LIST,
};

struct setting_option {
	const char *option;
	const char *setting;
	enum value_form form;
};

static const struct setting_option setting_options[] = {
	{ "symlinks", "symlinks", FORM_WORD },
	{ "symlink-prefix", "symlink_prefixes", FORM_LIST },
	{ "quota", "quota", FORM_SIZE },
	{ "quota-inodes", "quota_inodes", FORM_COUNT },
	{ "scratch", "scratch", FORM_LIST },
	{ "local", "local", FORM_LIST },
	{ "between-turns", "between_turns", FORM_WORD },
	{ "keep-checkpoints", "keep_checkpoints", FORM_COUNT },
	{ "max-attachments", "max_attachments", FORM_COUNT },
	{ "max-attachment-size", "max_attachment_size", FORM_SIZE },
	{ "attachment-type", "attachment_types", FORM_LIST },
};

/* A shell completes /usr with a slash; and people list types as "image, pdf". */
static void add_tidied(struct strvec *list, const char *option, const char *value)
{
	AUTO_FREE char *copy = xstrdup(value);
	char *rest = copy;

	if (strcmp(option, "attachment-type") == 0) {
		while (rest)
			strvec_add(list, text_trim(strsep(&rest, ",")));
		return;
	}
	if (strcmp(option, "symlink-prefix") == 0)
		for (size_t end = strlen(copy); end > 1 && copy[end - 1] == '/'; end--)
			copy[end - 1] = '\0';
	strvec_add(list, copy);
}

static int parse_setting(const struct invocation *call, const struct setting_option *row,
			 cJSON *settings, struct error *err)
{
	RELEASE(strvec) struct strvec list = { 0 };
	const struct strvec *values = option_values(call, row->option);
	uint64_t number = 0;

	switch (row->form) {
	case FORM_WORD:
		json_add_string(settings, row->setting, option_value(call, row->option));
		break;
	case FORM_SIZE:
		TRY(option_size(call, row->option, &number, err));
		json_add_uint(settings, row->setting, number);
		break;
	case FORM_COUNT:
		TRY(option_count(call, row->option, &number, err));
		json_add_uint(settings, row->setting, number);
		break;
	case FORM_LIST:
		for (size_t i = 0; i < values->count; i++)
			add_tidied(&list, row->option, values->items[i]);
		json_add_strings(settings, row->setting, &list);
		break;
	}
	return 0;
}

int session_options_parse_settings(struct invocation *call, struct session_edit *out,
				   struct error *err)
{
	AUTO(cJSON) cJSON *settings = cJSON_CreateObject();

	for (size_t i = 0; i < ARRAY_SIZE(setting_options); i++)
		if (option_given(call, setting_options[i].option))
			TRY(parse_setting(call, &setting_options[i], settings, err));
	if (session_edit_check_settings(settings, err) < 0) {
		err->code = ERROR_USAGE;
		return -EINVAL;
	}
	*out = (struct session_edit){
		.settings = TAKE(settings),
		.references = *option_values(call, "reference"),
		.drafts = *option_values(call, "draft"),
		.progress = output_progress,
		.progress_context = call,
	};
	return 0;
}

int session_options_parse(struct invocation *call, struct session_edit *out, struct error *err)
{
	if (option_given(call, "exclude") && !option_given(call, "modules"))
		return error_set(err, ERROR_USAGE,
				 "--exclude applies to --modules, which is not given");
	TRY(session_options_parse_settings(call, out, err));
	TRY(source_limits_parse(call, &out->max_entries, &out->max_bytes, err));
	out->modules = option_value(call, "modules");
	out->exclude = *option_values(call, "exclude");
	return 0;
}

int session_options_reset(struct session_edit *edit, const char *name, struct error *err)
{
	RELEASE(buf) struct buf known = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(setting_options); i++) {
		const struct setting_option *row = &setting_options[i];
		const cJSON *given = json_get(edit->settings, row->setting);

		buf_printf(&known, "%s%s", i > 0 ? ", " : "", row->option);
		if (strcmp(name, row->option) != 0 && strcmp(name, row->setting) != 0)
			continue;
		if (given && !cJSON_IsNull(given))
			return error_set(err, ERROR_USAGE, "--%s is both given and reset",
					 row->option);
		if (!given)
			json_add_string(edit->settings, row->setting, NULL);
		return 0;
	}
	return error_set(err, ERROR_USAGE, "a session has no setting '%s'; --reset takes %s", name,
			 buf_string(&known));
}

bool session_options_given(const struct invocation *call)
{
	static const struct option_spec rows[] = { SESSION_CREATE_ROWS };

	for (size_t i = 0; i < ARRAY_SIZE(rows); i++)
		if (option_given(call, rows[i].name))
			return true;
	return false;
}
