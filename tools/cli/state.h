/* What an invocation keeps beyond what commands see. Private to tools/cli/. */
#pragma once

#include "tools/cli/command.h"

struct given_option {
	const struct option_spec *spec;
	struct strvec values; /* one "" for a switch */
};

struct progress {
	pthread_mutex_t lock;
	int64_t next_ms; /* when to draw again; 0 before the first call */
	bool shown;
};

struct invocation_state {
	const struct command *root;
	struct buf name; /* such as "carrel session create" */
	struct given_option *options;
	size_t option_count;
	struct settings settings; /* loaded once `home` is set */
	struct repo *repo;
	struct progress progress;
	struct strvec warnings;
	bool lists_warnings;
	bool result_printed;
	int output_errno; /* of the first write to standard output that failed */
};

void invocation_init(struct invocation *call, const struct command *root);
void invocation_release(struct invocation *call);
/*
 * Puts --home and --store in the environment. They and the variables themselves become absolute,
 * since daemons and hooks work in other directories and must still mean the same place.
 */
int invocation_export(const struct invocation *call, struct error *err);

/* Writes text that is escaped already to standard output. */
void output_raw(const struct invocation *call, const struct buf *text);
/* "carrel: MESSAGE" on standard error. */
void output_error(const struct invocation *call, const struct error *err);
/* Clears the progress line, and fails if anything written to standard output was lost. */
int output_finish(const struct invocation *call, struct error *err);
