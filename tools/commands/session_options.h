/* The options that describe a session, as rows for the commands that create or change one. */
#pragma once

#include "sandbox/session/edit.h"
#include "tools/commands/source_options.h"

/* clang-format off */
#define SESSION_SETTING_ROWS \
	{ "reference", "NAME[=SNAPSHOT]", "show a snapshot at reference/NAME", true }, \
	{ "draft", "NAME=DIR", "show a directory at reference/NAME, as it is at each turn", true }, \
	{ "symlinks", "deny|contained", "whether modules/ may hold symbolic links", false }, \
	{ "symlink-prefix", "DIR", "allow absolute link targets under this directory", true }, \
	{ "quota", "SIZE", "bound the bytes in modules/", false }, \
	{ "quota-inodes", "N", "bound the files and directories in modules/", false }, \
	{ "scratch", "GLOB", "paths that every turn may write, and that are not delivered", true }, \
	{ "local", "GLOB", "paths that stay on the host, out of checkpoints", true }, \
	{ "between-turns", "writable|read-only", "whether modules/ takes writes outside a turn", false }, \
	{ "keep-checkpoints", "N", "keep only the last N checkpoints, and number 0", false }, \
	{ "max-attachments", "N", "bound the number of attachments (default 100)", false }, \
	{ "max-attachment-size", "SIZE", "bound the size of each attachment (default 100 MiB)", false }, \
	{ "attachment-type", "TYPE", "accept only attachments of this kind or media type", true }

/* All that a new session takes. */
#define SESSION_CREATE_ROWS \
	{ "modules", "SOURCE", "start modules/ from a directory, an archive or an S3 prefix", false }, \
	{ "exclude", "GLOB", "leave these paths of --modules out", true }, \
	SOURCE_LIMIT_ROWS, \
	SESSION_SETTING_ROWS
/* clang-format on */

/* For a command with SESSION_SETTING_ROWS. `out` borrows from `call`; the caller releases it. */
int session_options_parse_settings(struct invocation *call, struct session_edit *out,
				   struct error *err);
/* The same for a command with SESSION_CREATE_ROWS. */
int session_options_parse(struct invocation *call, struct session_edit *out, struct error *err);
/* Makes a parsed `edit` give the setting `name`, spelled as its option, its default. */
int session_options_reset(struct session_edit *edit, const char *name, struct error *err);
/* Whether any of SESSION_CREATE_ROWS was given. */
bool session_options_given(const struct invocation *call);
