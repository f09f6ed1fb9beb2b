#include "tests/programs/support/model.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "store/util/process.h"
#include "tests/programs/support/observe.h"

/* Operations shown before a failure. */
#define HISTORY 24
/* Bytes shown of an answer. */
#define SHOWN_MAX 600

struct run {
	const struct model *model;
	uint64_t seed;
	uint64_t operations;
	uint64_t interval;
	const char *paths[SIDES];
	char **command;

	struct dice dice;
	int dirs[SIDES];
	struct outcome outcomes[SIDES];
	struct buf history[HISTORY];
	uint64_t done;
	uint64_t refused; /* alike on both sides */
	uint64_t pauses;
	struct error err;
};

int64_t model_result(int64_t result)
{
	return result < 0 ? -errno : result;
}

static int open_sides(struct run *run)
{
	for (enum side side = SUBJECT; side < SIDES; side++) {
		run->dirs[side] = open(run->paths[side], O_RDONLY | O_DIRECTORY | O_CLOEXEC);
		if (run->dirs[side] < 0)
			return error_errno(&run->err, errno, "cannot open %s", run->paths[side]);
	}
	return 0;
}

static void close_sides(struct run *run)
{
	for (enum side side = SUBJECT; side < SIDES; side++) {
		run->model->let_go(run->model->state, side);
		fd_cleanup(&run->dirs[side]);
		run->dirs[side] = -1;
	}
}

static void describe_outcome(struct buf *out, const struct outcome *outcome, size_t from)
{
	AUTO_FREE char *shown = xstrndup(buf_string(&outcome->seen) + from, SHOWN_MAX);

	if (outcome->result < 0)
		buf_printf(out, "%s [", strerrorname_np((int)-outcome->result));
	else
		buf_printf(out, "%" PRId64 " [", outcome->result);
	text_add_printable(out, shown);
	buf_add_char(out, ']');
}

static int compare_outcomes(const struct outcome *got, const struct outcome *want,
			    struct error *err)
{
	RELEASE(buf) struct buf text = { 0 };
	const size_t common = MIN(got->seen.size, want->seen.size);
	size_t at = 0;

	if (got->result == want->result && got->seen.size == want->seen.size &&
	    memcmp(buf_string(&got->seen), buf_string(&want->seen), common) == 0)
		return 0;
	while (at < common && got->seen.data[at] == want->seen.data[at])
		at++;
	describe_outcome(&text, got, at < SHOWN_MAX ? 0 : at);
	buf_add_string(&text, ", not ");
	describe_outcome(&text, want, at < SHOWN_MAX ? 0 : at);
	return error_set(err, ERROR_FAILED, "differs at byte %zu of the answer: %s", at,
			 buf_string(&text));
}

static int operate(struct run *run)
{
	const struct model *model = run->model;
	struct buf *description = &run->history[run->done++ % HISTORY];

	buf_resize(description, 0);
	model->choose(model->state, &run->dice, run->dirs[REFERENCE], description);
	for (enum side side = SUBJECT; side < SIDES; side++) {
		struct outcome *outcome = &run->outcomes[side];

		buf_resize(&outcome->seen, 0);
		outcome->result = model->apply(model->state, side, run->dirs[side], &outcome->seen);
	}
	if (run->outcomes[REFERENCE].result < 0) {
		run->refused++;
		buf_printf(description, " = %s",
			   strerrorname_np((int)-run->outcomes[REFERENCE].result));
	}
	return compare_outcomes(&run->outcomes[SUBJECT], &run->outcomes[REFERENCE], &run->err);
}

static int run_command(struct run *run, const char *event)
{
	static const struct process_fd fds[] = { { STDERR_FILENO, STDERR_FILENO } };
	RELEASE(strvec) struct strvec argv = { 0 };
	pid_t pid = 0;

	if (!run->command[0])
		return 0;
	for (char **word = run->command; *word; word++)
		strvec_add(&argv, *word);
	strvec_add(&argv, event);
	TRY(process_start(
		&(struct process_options){ .argv = argv.items, .fds = fds, .fd_count = 1 }, &pid,
		&run->err));
	if (process_wait(pid, -1) != 0)
		return error_set(&run->err, ERROR_FAILED, "the command failed to %s", event);
	return 0;
}

static enum model_status compare(struct run *run, const char *when, const char *event)
{
	const int result = compare_trees(run->dirs[SUBJECT], run->dirs[REFERENCE], &run->err);

	if (result == 0)
		return MODEL_AGREES;
	(void)error_wrap(&run->err, result, "%s the %s", when, event);
	return MODEL_STATE_DIFFERS;
}

static enum model_status pause_for(struct run *run, const char *event, bool last)
{
	const bool unmounts = !text_equal(event, "checkpoint");
	/* Comparing loads everything, so most pauses leave the next operations to do that. */
	const bool before = dice_one_in(&run->dice, 2);
	const bool after = dice_one_in(&run->dice, 3);

	if ((before || last) && compare(run, "before", event) != MODEL_AGREES)
		return MODEL_STATE_DIFFERS;
	if (unmounts)
		close_sides(run);
	if (run_command(run, event) < 0 || (unmounts && open_sides(run) < 0))
		return MODEL_REMOUNT_FAILED;
	run->pauses++;
	return after || last ? compare(run, "after", event) : MODEL_AGREES;
}

static enum model_status run_all(struct run *run)
{
	static const char *const events[] = { "checkpoint", "move", "checkpoint", "checkpoint",
					      "remount" };
	enum model_status status = open_sides(run) < 0 ? MODEL_USAGE : MODEL_AGREES;

	while (status == MODEL_AGREES && run->done < run->operations) {
		if (operate(run) < 0)
			return MODEL_CALL_DIFFERS;
		if (run->done == run->operations)
			status = pause_for(run, "move", true);
		else if (run->done % run->interval == 0)
			status = pause_for(run, events[run->pauses % ARRAY_SIZE(events)], false);
	}
	return status;
}

static void report_failure(const struct run *run)
{
	RELEASE(buf) struct buf message = { 0 };

	for (uint64_t i = run->done - MIN(run->done, HISTORY); i < run->done; i++)
		fprintf(stderr, "%8" PRIu64 "  %s\n", i + 1,
			buf_string(&run->history[i % HISTORY]));
	text_add_printable(&message, run->err.message);
	fprintf(stderr, "seed %" PRIu64 ", operation %" PRIu64 ": %s\n", run->seed, run->done,
		buf_string(&message));
}

static bool parse_arguments(struct run *run, int argc, char **argv)
{
	if (argc < 6 || text_parse_count(argv[1], &run->seed, &run->err) < 0 ||
	    text_parse_count(argv[2], &run->operations, &run->err) < 0 ||
	    text_parse_count(argv[3], &run->interval, &run->err) < 0)
		return false;
	run->dice.state = run->seed;
	run->paths[SUBJECT] = argv[4];
	run->paths[REFERENCE] = argv[5];
	run->command = argv + 6;
	return run->operations > 0 && run->interval > 0;
}

enum model_status model_main(const struct model *model, int argc, char **argv)
{
	struct run run = { .model = model, .dirs = { -1, -1 } };
	enum model_status status = MODEL_USAGE;

	if (!parse_arguments(&run, argc, argv)) {
		fprintf(stderr,
			"usage: %s SEED OPERATIONS INTERVAL SUBJECT REFERENCE [COMMAND...]\n",
			argv[0]);
		return status;
	}
	status = run_all(&run);
	if (status == MODEL_AGREES)
		printf("seed %" PRIu64 ": %" PRIu64 " operations agree (%" PRIu64
		       " refused by both), %" PRIu64 " pauses\n",
		       run.seed, run.done, run.refused, run.pauses);
	else
		report_failure(&run);
	close_sides(&run);
	for (enum side side = SUBJECT; side < SIDES; side++)
		buf_release(&run.outcomes[side].seen);
	for (size_t i = 0; i < HISTORY; i++)
		buf_release(&run.history[i]);
	return status;
}
