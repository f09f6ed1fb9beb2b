#include "tools/cli/table.h"

#include <string.h>

#include "store/util/text.h"

static const struct option_spec reading_options[] = {
	{ "missing-ok", NULL, "give an empty result for something that does not exist", false },
	{ 0 },
};

static const struct option_spec common_options[] = {
	{ "json", NULL, "print one JSON document, for errors too", false },
	{ "home", "DIR", "keep local state here (CARREL_HOME)", false },
	{ "store", "STORE", "use this directory or s3://BUCKET/PREFIX (CARREL_STORE)", false },
	{ "help", NULL, "print this help", false },
	{ 0 },
};

const struct command *command_child(const struct command *group, const char *name)
{
	for (const struct command *const *child = group->children; child && *child; child++)
		if (strcmp((*child)->name, name) == 0)
			return *child;
	return NULL;
}

static void add_options(struct option_list *list, const struct option_spec *specs)
{
	for (; specs && specs->name; specs++)
		*ARRAY_PUSH(list->items, list->count) = specs;
}

struct option_list command_options(const struct command *command)
{
	struct option_list list = { 0 };

	add_options(&list, command->options);
	add_options(&list, command->shared_options);
	if (command->flags & COMMAND_READS)
		add_options(&list, reading_options);
	list.own_count = list.count;
	add_options(&list, common_options);
	return list;
}

void option_list_release(struct option_list *list)
{
	free(list->items);
	*list = (struct option_list){ 0 };
}

const struct option_spec *option_list_find(const struct option_list *list, const char *word)
{
	if (strcmp(word, "-h") == 0)
		word = "--help";
	if (!text_starts_with(word, "--"))
		return NULL;

	AUTO_FREE char *name = xstrndup(word + 2, strcspn(word + 2, "="));

	for (size_t i = 0; i < list->count; i++)
		if (strcmp(list->items[i]->name, name) == 0)
			return list->items[i];
	return NULL;
}

struct arity command_arity(const struct command *command)
{
	const char *text = command->operands ? command->operands : "";
	struct arity arity = { 0 };
	int brackets = 0;

	while (*text && !text_starts_with(text, "--")) {
		const size_t length = strcspn(text, "[]. ");

		if (length) {
			strvec_printf(&arity.names, "%.*s", (int)length, text);
			arity.required += brackets == 0;
		}
		brackets += (*text == '[') - (*text == ']');
		arity.last_repeats |= *text == '.';
		text += MAX(length, 1);
	}
	arity.needs_program = *text && brackets == 0;
	return arity;
}

void arity_release(struct arity *arity)
{
	strvec_release(&arity->names);
	*arity = (struct arity){ 0 };
}
