#include "tools/cli/complete.h"

#include <string.h>

#include "store/records/session.h"
#include "store/util/text.h"
#include "tools/cli/output.h"
#include "tools/cli/parse.h"
#include "tools/cli/state.h"
#include "tools/cli/table.h"

/* A key press must not wait for a store that is away. */
#define STORE_TIMEOUT "2s"

struct completion {
	struct invocation line; /* the words before the last, parsed */
	const char *word;
	int kept; /* the length of the part of `word`, such as "--flag=", before what is completed
		   */
	const char *kind;
	struct buf candidates;
};

static void offer(struct completion *completion, const char *text, const char *description)
{
	if (!text_starts_with(text, completion->word + completion->kept))
		return;
	buf_printf(&completion->candidates, "%.*s%s%s%s\n", completion->kept, completion->word,
		   text, description ? "\t" : "", description ? description : "");
}

static void offer_names(struct completion *completion, const char *what,
			int (*list)(struct repo *repo, struct strvec *out, struct error *err))
{
	RELEASE(strvec) struct strvec names = { 0 };
	struct repo *repo = NULL;
	struct error ignored;

	setenv("CARREL_STORE_TIMEOUT", STORE_TIMEOUT, true);
	if (invocation_export(&completion->line, &ignored) < 0 ||
	    invocation_repo_unchecked(&completion->line, &repo, &ignored) < 0 ||
	    list(repo, &names, &ignored) < 0)
		return;
	/* The shell puts these on the command line as they are, and a store may hold anything. */
	for (size_t i = 0; i < names.count; i++)
		if (name_check(what, names.items[i], &ignored) == 0)
			offer(completion, names.items[i], what);
}

static void offer_choices(struct completion *completion, const char *choices)
{
	AUTO_FREE char *copy = xstrdup(choices);

	for (char *rest = copy; rest;)
		offer(completion, strsep(&rest, "|"), NULL);
}

static bool is_under(const struct completion *completion, const char *group)
{
	AUTO_FREE char *prefix = xasprintf("%s %s ", completion->line.state->root->name, group);

	return text_starts_with(buf_string(&completion->line.state->name), prefix);
}

static void offer_value(struct completion *completion, const char *placeholder)
{
	const char *equals = strchr(completion->word + completion->kept, '=');

	if (strstr(placeholder, "SNAPSHOT")) {
		if (equals)
			completion->kept = (int)(equals + 1 - completion->word);
		offer_names(completion, "snapshot", name_list);
	} else if (text_equal(placeholder, "SESSION")) {
		offer_names(completion, "session", session_list);
	} else if (strchr(placeholder, '|')) {
		offer_choices(completion, placeholder);
	} else if (strstr(placeholder, "DIR") || text_equal(placeholder, "STORE")) {
		completion->kind = "dirs";
	} else if (strstr(placeholder, "FILE") || strstr(placeholder, "PATH") ||
		   strstr(placeholder, "SOURCE")) {
		completion->kind = "files";
	}
}

static void offer_operand(struct completion *completion)
{
	RELEASE(arity) struct arity arity = command_arity(completion->line.command);
	const size_t at = completion->line.operands.count;

	if (at >= arity.names.count && !arity.last_repeats)
		return;

	const char *placeholder = arity.names.items[MIN(at, arity.names.count - 1)];
	const bool names_snapshot = is_under(completion, "snapshot") ||
				    is_under(completion, "skill") || is_under(completion, "cache");

	offer_value(completion,
		    names_snapshot && text_equal(placeholder, "NAME") ? "SNAPSHOT" : placeholder);
}

static void offer_option(struct completion *completion)
{
	RELEASE(option_list) struct option_list options = command_options(completion->line.command);
	const struct option_spec *given = option_list_find(&options, completion->word);
	const char *equals = strchr(completion->word, '=');

	if (equals && given && given->value) {
		completion->kept = (int)(equals + 1 - completion->word);
		offer_value(completion, given->value);
		return;
	}
	for (size_t i = 0; i < options.count; i++) {
		AUTO_FREE char *flag = xasprintf("--%s", options.items[i]->name);

		offer(completion, flag, options.items[i]->help);
	}
}

/* The option that the line ends with, if its value is still to come. */
static const struct option_spec *open_option(const struct invocation *line)
{
	RELEASE(option_list) struct option_list options = command_options(line->command);
	const char *last = line->arguments.items[line->arguments.count - 1];
	const struct option_spec *spec = option_list_find(&options, last);

	return spec && spec->value && !strchr(last, '=') ? spec : NULL;
}

static void find_candidates(struct completion *completion)
{
	struct invocation *line = &completion->line;
	const bool past_dashes = strvec_contains(&line->arguments, "--");
	struct error ignored;

	if (parse_arguments(line, &ignored) < 0) {
		const struct option_spec *spec = open_option(line);

		if (spec)
			offer_value(completion, spec->value);
	} else if (past_dashes && (line->command->flags & COMMAND_RUNS)) {
		completion->kind = "files";
	} else if (!past_dashes && *completion->word == '-') {
		offer_option(completion);
	} else {
		for (const struct command *const *child = line->command->children; child && *child;
		     child++)
			if (!((*child)->flags & COMMAND_HIDDEN) && line->operands.count == 0)
				offer(completion, (*child)->name, (*child)->summary);
		offer_operand(completion);
	}
}

void complete_words(const struct invocation *call, const struct strvec *words)
{
	struct completion completion = {
		.word = words->count ? words->items[words->count - 1] : "",
		.kind = "words",
	};

	invocation_init(&completion.line, call->state->root);
	for (size_t i = 0; i + 1 < words->count; i++)
		strvec_add(&completion.line.arguments, words->items[i]);
	find_candidates(&completion);
	output_line(call, "%s", completion.kind);
	output_raw(call, &completion.candidates);
	buf_release(&completion.candidates);
	invocation_release(&completion.line);
}
