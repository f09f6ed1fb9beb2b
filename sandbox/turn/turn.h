/* Beginning and ending a turn, with all that surrounds it: hooks, drafts, the skill, the report. */
#pragma once

#include "fs/audit.h"
#include "fs/client/work.h"
#include "sandbox/diff/changes.h"

/* Everything is borrowed, and a zeroed request is a turn that may write all of modules/. */
struct turn_request {
	struct strvec write;
	bool read_only;
	const char *note;
	const char *skill;  /* a skill's name */
	const char *owner;  /* the sandbox that begins the turn, or NULL */
	const cJSON *hooks; /* from hooks_collect; NULL for the settings' own */
};

struct turn_begun {
	struct session *session; /* as written: session->turn is the new turn */
	char *prompt;		 /* the note that a platform puts before its prompt */
	struct strvec warnings;
};

void turn_begun_release(struct turn_begun *begun);
/*
 * Runs the turn-begin hooks, snapshots this home's drafts, opens the turn and prefetches what its
 * skill needs. On failure no turn was opened. ERROR_TURN_OPEN, ERROR_ARCHIVED, ERROR_HOOK.
 */
int turn_begin(struct repo *repo, const char *session, const struct turn_request *request,
	       struct turn_begun *out, struct error *err);

/* Attempts with the same operation, path and reason. */
struct refused {
	char *operation;
	char *path; /* from the workspace's root */
	char *process;
	enum refusal refusal;
	uint64_t count;
};

/* A report is for reading; `carrel log` has the rest. */
#define REFUSALS_LISTED_MAX 100

struct refusals {
	struct refused *items; /* in order of first occurrence */
	size_t count;
	uint64_t total; /* attempts, listed or not */
};

void refusals_release(struct refusals *refusals);
/* Adds what `reader` has left of turn `number`, or of any turn and none for 0. */
int refusals_collect(struct refusals *refusals, struct audit_reader *reader, uint64_t number,
		     struct error *err);

struct turn_report {
	struct work_turn_ended ended;
	struct changes changes;
	struct refusals refusals;
	struct strvec warnings; /* a turn-end hook that failed, or a report that is incomplete */
};

void turn_report_release(struct turn_report *report);
/* Whether modules/ differs in any way from the turn's beginning, listed among the changes or not.
 */
bool turn_report_changed(const struct turn_report *report);
/*
 * Ends turn `number`, or whichever is open for 0, and runs the turn-end hooks. Once the turn is
 * closed nothing fails any more. ERROR_NO_TURN.
 */
int turn_end(struct repo *repo, const char *session, uint64_t number, const cJSON *hooks,
	     struct turn_report *out, struct error *err);
