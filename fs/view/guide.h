/* The Markdown that tells an agent where it is. Each text depends on the session record alone. */
#pragma once

#include "store/records/session.h"

/* AGENTS.md and CLAUDE.md: the rules of the workspace and of the open turn. */
void guide_write_rules(const struct session *session, struct buf *out);
/* reference/README.md: the references and their skills. */
void guide_write_catalogue(const struct session *session, struct buf *out);
/* The note that a platform puts before its prompt. */
void guide_write_prompt(const struct session *session, struct buf *out);
