/*
 * Carrying out a plan: swap_stage, swap_apply, swap_clear. All new content is written to a staging
 * directory first, so that applying is a short run of renames, each of which can be taken back.
 * No file is ever written in place, and so a crash leaves each one wholly old or wholly new.
 */
#pragma once

#include "sandbox/delivery/plan.h"

int swap_stage(const struct target *target, const struct plan *plan, struct reading *content,
	       struct error *err);
/* Durable on success. After a failure, `undone` says whether the directory is as it was. */
int swap_apply(const struct target *target, const struct plan *plan, bool *undone,
	       struct error *err);
/* Removes the staging directory, if there is one. */
int swap_clear(const struct target *target, struct error *err);
