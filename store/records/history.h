/*
 * A session's checkpoints and turns. The newest are in its record and the rest in sealed pages, so
 * that an update costs the same however long the history is. The functions that add are for use in
 * a session_update, which seals pages and applies `keep_checkpoints`.
 */
#pragma once

#include "store/records/session.h"

/* Makes `checkpoint` the head, giving it the next number, the time and the open turn. */
void history_add_checkpoint(struct session *session, const struct checkpoint *checkpoint);
/* Opens the next turn at the head and freezes the staged inputs. ERROR_TURN_OPEN, ERROR_ARCHIVED.
 */
int history_begin_turn(struct session *session, const struct turn_rules *rules, struct error *err);
/* Closes the open turn at the head. ERROR_NO_TURN. */
int history_end_turn(struct session *session, struct error *err);

/* ERROR_NOT_FOUND if there never was such a checkpoint or it is no longer kept. */
int history_find(struct repo *repo, const struct session *session, uint64_t number,
		 struct checkpoint *out, struct error *err);
/* Takes what people type for a checkpoint: its number, its label or "latest". */
int history_resolve(struct repo *repo, const struct session *session, const char *text,
		    struct checkpoint *out, struct error *err);

const char *checkpoint_cause_name(enum checkpoint_cause cause);
bool checkpoint_cause_parse(const char *name, enum checkpoint_cause *out);
