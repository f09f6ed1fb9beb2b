#include "tools/cli/parse.h"

#include <string.h>

#include "store/util/text.h"
#include "tools/cli/state.h"
#include "tools/cli/table.h"

/* Words that other programs use for what ours calls something else. */
static const char *const synonyms[][2] = {
	{ "ls", "list" },	{ "rm", "delete" },	    { "rm", "remove" },
	{ "remove", "delete" }, { "delete", "remove" },	    { "new", "create" },
	{ "add", "create" },	{ "start", "begin" },	    { "stop", "end" },
	{ "info", "show" },	{ "attach", "attachment" }, { "exec", "run" },
};

static bool is_option(const char *word)
{
	return word[0] == '-' && word[1];
}

static const char *nearest_child(const struct command *group, const char *word)
{
	RELEASE(strvec) struct strvec names = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(synonyms); i++)
		if (strcmp(word, synonyms[i][0]) == 0 && command_child(group, synonyms[i][1]))
			return synonyms[i][1];
	for (const struct command *const *child = group->children; *child; child++)
		if (!((*child)->flags & COMMAND_HIDDEN))
			strvec_add(&names, (*child)->name);

	const char *nearest = text_suggest(word, &names);

	return nearest ? command_child(group, nearest)->name : NULL;
}

static int unknown_command(const struct invocation *call, const char *word, struct error *err)
{
	const char *group = buf_string(&call->state->name);
	const char *nearest = nearest_child(call->command, word);

	if (nearest)
		return error_set(err, ERROR_USAGE, "unknown command '%s'; did you mean '%s %s'?",
				 word, group, nearest);
	return error_set(err, ERROR_USAGE, "unknown command '%s'; see '%s --help'", word, group);
}

static int unknown_option(const struct invocation *call, const struct option_list *options,
			  const char *word, struct error *err)
{
	/* The value is left out of the message: it may be a secret. */
	AUTO_FREE char *typed = xstrndup(word, strcspn(word, "="));
	RELEASE(strvec) struct strvec names = { 0 };

	for (size_t i = 0; i < options->count; i++)
		strvec_add(&names, options->items[i]->name);

	const char *nearest = text_suggest(typed + strspn(typed, "-"), &names);

	if (nearest)
		return error_set(err, ERROR_USAGE, "unknown option '%s'; did you mean '--%s'?",
				 typed, nearest);
	if ((call->command->flags & COMMAND_RUNS) && call->operands.count > 1)
		return error_set(err, ERROR_USAGE, "unknown option '%s'; put -- before the command",
				 typed);
	return error_set(err, ERROR_USAGE, "unknown option '%s'; see '%s --help'", typed,
			 buf_string(&call->state->name));
}

/* Follows the table as far as the words lead, and appends all other words to `rest`. */
static int find_command(struct invocation *call, struct strvec *rest, struct error *err)
{
	const struct strvec *words = &call->arguments;
	size_t at = 0;

	for (; at < words->count && call->command->children; at++) {
		RELEASE(option_list) struct option_list options = command_options(call->command);
		const char *word = words->items[at];
		const struct option_spec *spec = option_list_find(&options, word);
		const struct command *child = command_child(call->command, word);

		if (child) {
			call->command = child;
			buf_printf(&call->state->name, " %s", word);
		} else if (is_option(word) && strcmp(word, "--") != 0) {
			strvec_add(rest, word);
			if (spec && spec->value && !strchr(word, '=') && at + 1 < words->count)
				strvec_add(rest, words->items[++at]);
		} else if (call->command->run) {
			break;
		} else if (strcmp(word, "help") == 0) {
			strvec_add(rest, "--help");
		} else {
			return unknown_command(call, word, err);
		}
	}
	for (; at < words->count; at++)
		strvec_add(rest, words->items[at]);
	return 0;
}

static int record_option(struct invocation_state *state, const struct option_spec *spec,
			 const char *value, struct error *err)
{
	struct given_option *given = NULL;

	for (size_t i = 0; i < state->option_count; i++)
		if (state->options[i].spec == spec)
			given = &state->options[i];
	if (given && !spec->repeats) {
		if (strcmp(given->values.items[0], value) == 0)
			return 0;
		return error_set(err, ERROR_USAGE, "--%s is given twice, and takes one %s",
				 spec->name, spec->value);
	}
	if (!given)
		given = ARRAY_PUSH(state->options, state->option_count);
	given->spec = spec;
	strvec_add(&given->values, value);
	return 0;
}

/* Takes the option at `*at`, and moves `at` to its value if that is a word of its own. */
static int take_option(struct invocation *call, const struct strvec *words, size_t *at,
		       struct error *err)
{
	RELEASE(option_list) struct option_list options = command_options(call->command);
	const char *word = words->items[*at];
	const struct option_spec *spec = option_list_find(&options, word);
	const char *equals = strchr(word, '=');

	if (!spec)
		return unknown_option(call, &options, word, err);
	if (!spec->value && equals)
		return error_set(err, ERROR_USAGE, "--%s takes no value", spec->name);
	if (!spec->value || equals)
		return record_option(call->state, spec, equals ? equals + 1 : "", err);
	if (*at + 1 == words->count || strcmp(words->items[*at + 1], "--") == 0)
		return error_set(err, ERROR_USAGE, "--%s needs a value: --%s %s", spec->name,
				 spec->name, spec->value);
	return record_option(call->state, spec, words->items[++*at], err);
}

int parse_arguments(struct invocation *call, struct error *err)
{
	RELEASE(strvec) struct strvec words = { 0 };
	size_t at = 0;

	/* A first guess, for reporting an error that keeps the parser from getting that far. */
	for (size_t i = 0; i < call->arguments.count; i++) {
		if (strcmp(call->arguments.items[i], "--") == 0)
			break;
		call->json |= strcmp(call->arguments.items[i], "--json") == 0;
	}
	TRY(find_command(call, &words, err));
	for (; at < words.count && strcmp(words.items[at], "--") != 0; at++) {
		if (is_option(words.items[at]))
			TRY(take_option(call, &words, &at, err));
		else
			strvec_add(&call->operands, words.items[at]);
	}
	for (at++; at < words.count; at++)
		strvec_add(call->command->flags & COMMAND_RUNS ? &call->program : &call->operands,
			   words.items[at]);
	call->json = option_given(call, "json");
	return 0;
}

static int missing_command(const struct invocation *call, struct error *err)
{
	RELEASE(buf) struct buf names = { 0 };

	for (const struct command *const *child = call->command->children; *child; child++)
		if (!((*child)->flags & COMMAND_HIDDEN))
			buf_printf(&names, "%s%s", names.size ? ", " : "", (*child)->name);
	return error_set(err, ERROR_USAGE, "'%s' needs a command: %s",
			 buf_string(&call->state->name), buf_string(&names));
}

int parse_check_complete(const struct invocation *call, struct error *err)
{
	const struct command *command = call->command;
	RELEASE(arity) struct arity arity = command_arity(command);
	AUTO_FREE char *usage =
		xasprintf("usage: %s%s%s", buf_string(&call->state->name),
			  arity.names.count ? " " : "", command->operands ? command->operands : "");
	const size_t count = call->operands.count;

	if (!command->run)
		return missing_command(call, err);
	if (count < arity.required)
		return error_set(err, ERROR_USAGE, "%s is missing; %s", arity.names.items[count],
				 usage);
	if (count > arity.names.count && !arity.last_repeats)
		return error_set(err, ERROR_USAGE, "unexpected argument '%s'; %s",
				 call->operands.items[arity.names.count],
				 command->flags & COMMAND_RUNS ? "put -- before the command"
							       : usage);
	if (arity.needs_program && call->program.count == 0)
		return error_set(err, ERROR_USAGE, "COMMAND is missing; %s", usage);
	return 0;
}
