#include "tools/cli/command.h"

#include <string.h>

#include "store/util/text.h"
#include "tools/cli/state.h"

void invocation_init(struct invocation *call, const struct command *root)
{
	*call = (struct invocation){
		.command = root,
		.result = allocation_checked(cJSON_CreateObject()),
		.state = xcalloc(1, sizeof(*call->state)),
	};
	call->state->root = root;
	buf_add_string(&call->state->name, root->name);
	pthread_mutex_init(&call->state->progress.lock, NULL);
}

void invocation_release(struct invocation *call)
{
	struct invocation_state *state = call->state;

	repo_close(state->repo);
	settings_release(&state->settings);
	for (size_t i = 0; i < state->option_count; i++)
		strvec_release(&state->options[i].values);
	free(state->options);
	buf_release(&state->name);
	strvec_release(&state->warnings);
	pthread_mutex_destroy(&state->progress.lock);
	free(state);
	cJSON_Delete(call->result);
	strvec_release(&call->arguments);
	strvec_release(&call->operands);
	strvec_release(&call->program);
	*call = (struct invocation){ 0 };
}

const struct strvec *option_values(const struct invocation *call, const char *name)
{
	static const struct strvec none;

	for (size_t i = 0; i < call->state->option_count; i++)
		if (strcmp(call->state->options[i].spec->name, name) == 0)
			return &call->state->options[i].values;
	return &none;
}

bool option_given(const struct invocation *call, const char *name)
{
	return option_values(call, name)->count > 0;
}

const char *option_value(const struct invocation *call, const char *name)
{
	const struct strvec *values = option_values(call, name);

	return values->count ? values->items[values->count - 1] : NULL;
}

static int bad_value(const char *name, struct error *err)
{
	return error_set(err, ERROR_USAGE, "--%s: %s", name, err->message);
}

int option_size(const struct invocation *call, const char *name, uint64_t *out, struct error *err)
{
	const char *value = option_value(call, name);

	return value && text_parse_size(value, out, err) < 0 ? bad_value(name, err) : 0;
}

int option_count(const struct invocation *call, const char *name, uint64_t *out, struct error *err)
{
	const char *value = option_value(call, name);

	return value && text_parse_count(value, out, err) < 0 ? bad_value(name, err) : 0;
}

int option_duration(const struct invocation *call, const char *name, int64_t *out_ms,
		    struct error *err)
{
	const char *value = option_value(call, name);

	return value && text_parse_duration(value, out_ms, err) < 0 ? bad_value(name, err) : 0;
}

int option_conflict(const struct invocation *call, const char *a, const char *b, struct error *err)
{
	if (option_given(call, a) && option_given(call, b))
		return error_set(err, ERROR_USAGE, "--%s and --%s cannot be used together", a, b);
	return 0;
}

static int export_location(const struct invocation *call, const char *option, const char *variable,
			   struct error *err)
{
	const char *given = option ? option_value(call, option) : NULL;
	const char *value = given ? given : getenv(variable);

	if (given && !*given)
		return error_set(err, ERROR_USAGE, "--%s is empty", option);
	if (!value || !*value)
		return 0;

	AUTO_FREE char *trimmed = text_trim(xstrdup(value));
	AUTO_FREE char *location = *trimmed ? settings_location(trimmed, NULL) : xstrdup(value);

	if (setenv(variable, location, true) < 0)
		return error_errno(err, errno, "cannot set %s", variable);
	return 0;
}

int invocation_export(const struct invocation *call, struct error *err)
{
	TRY(export_location(call, "home", "CARREL_HOME", err));
	TRY(export_location(call, "store", "CARREL_STORE", err));
	TRY(export_location(call, NULL, "CARREL_CONFIG", err));
	return 0;
}

int invocation_settings(struct invocation *call, const struct settings **out, struct error *err)
{
	if (!call->state->settings.home)
		TRY(settings_load(&call->state->settings, err));
	*out = &call->state->settings;
	return 0;
}

int invocation_repo_unchecked(struct invocation *call, struct repo **out, struct error *err)
{
	const struct settings *settings = NULL;

	TRY(invocation_settings(call, &settings, err));
	if (!call->state->repo)
		TRY(repo_open(settings, &call->state->repo, err));
	*out = call->state->repo;
	return 0;
}

int invocation_repo(struct invocation *call, enum repo_use use, struct repo **out,
		    struct error *err)
{
	struct repo *repo = NULL;

	TRY(invocation_repo_unchecked(call, &repo, err));
	TRY(repo_check(repo, use, err));
	*out = repo;
	return 0;
}
