/*
 * The frame of a model test, which does the same random things in two directories and compares.
 *
 *	PROGRAM SEED OPERATIONS INTERVAL SUBJECT REFERENCE [COMMAND...]
 *
 * After every INTERVAL operations it runs COMMAND with one more argument, in turn:
 *
 *	checkpoint	save SUBJECT; the model keeps its files open and mapped
 *	remount		unmount SUBJECT and mount it again
 *	move		the same, from an empty home; a run also ends with one
 *
 * A failure prints the seed, the operation, and the operations before it.
 */
#pragma once

#include "store/util/buf.h"
#include "store/util/error.h"
#include "tests/programs/support/dice.h"

enum model_status {
	MODEL_AGREES = 0,
	MODEL_CALL_DIFFERS = 1,
	MODEL_USAGE = 2,
	MODEL_STATE_DIFFERS = 3,
	MODEL_REMOUNT_FAILED = 4,
};

enum side {
	SUBJECT,
	REFERENCE,
	SIDES
};

/* What one side answered. */
struct outcome {
	int64_t result;	 /* or a negative errno */
	struct buf seen; /* whatever else the call showed */
};

struct model {
	void *state;
	/* Chooses the next operation and describes it. `reference` is that side's directory. */
	void (*choose)(void *state, struct dice *dice, int reference, struct buf *description);
	/* Applies it in `dir`, and gives the outcome's result. */
	int64_t (*apply)(void *state, enum side side, int dir, struct buf *seen);
	/* Closes and unmaps all that it holds. */
	void (*let_go)(void *state, enum side side);
};

/* `result`, or the negative errno if that is negative. */
int64_t model_result(int64_t result);
enum model_status model_main(const struct model *model, int argc, char **argv);
