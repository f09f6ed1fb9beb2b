/* Questions about the command table, which parsing, help and completion share. */
#pragma once

#include "tools/cli/command.h"

/* NULL if `group` has no such child. */
const struct command *command_child(const struct command *group, const char *name);

struct option_list {
	const struct option_spec **items;
	size_t count;
	size_t own_count; /* the first ones; the rest are those that every command takes */
};

struct option_list command_options(const struct command *command);
void option_list_release(struct option_list *list);
/* The option that "--NAME" or "--NAME=VALUE" names, or NULL. */
const struct option_spec *option_list_find(const struct option_list *list, const char *word);

/* What `operands` says. */
struct arity {
	struct strvec names; /* without brackets and dots */
	size_t required;
	bool last_repeats;
	bool needs_program; /* `-- COMMAND...` is there, and not in brackets */
};

struct arity command_arity(const struct command *command);
void arity_release(struct arity *arity);
