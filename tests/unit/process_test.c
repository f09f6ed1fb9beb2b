#include "store/util/process.h"

#include <signal.h>

#include "store/util/clock.h"
#include "store/util/file.h"
#include "tests/unit/support/unit.h"

#define SHELL(script) ((char *[]){ "sh", "-c", script, NULL })

static void captures_both_streams_up_to_a_bound(void **state)
{
	const struct process_options options = {
		.argv = SHELL("head -c 3000000 /dev/zero; echo \"$X $PWD\" >&2; exit 3"),
		.env = (char *[]){ "X=y", NULL },
		.cwd = "/",
	};
	RELEASE(process_result) struct process_result result = { 0 };
	struct error err;

	(void)state;
	assert_int_equal(process_run(&options, -1, &result, &err), 0);
	assert_int_equal(result.status, 3);
	assert_int_equal(result.output.size, MIB);
	assert_string_equal(buf_string(&result.errors), "y /\n");
}

static void the_child_has_only_the_listed_descriptors(void **state)
{
	AUTO_CLOSE int zero = open("/dev/zero", O_RDONLY);
	AUTO_CLOSE int full = open("/dev/full", O_RDONLY);
	AUTO_CLOSE int stray = fcntl(zero, F_DUPFD, 100);
	const struct process_fd swapped[] = { { zero, full }, { full, zero } };
	const struct process_options options = {
		.argv = SHELL("for f in /proc/$$/fd/*; do readlink $f; done | grep -v ^pipe:"),
		.fds = swapped,
		.fd_count = ARRAY_SIZE(swapped),
	};
	RELEASE(process_result) struct process_result result = { 0 };
	struct error err;

	(void)state;
	assert_true(zero < full && full < 10 && stray >= 100);
	assert_int_equal(process_run(&options, -1, &result, &err), 0);
	assert_string_equal(buf_string(&result.output), "/dev/null\n/dev/full\n/dev/zero\n");
}

static void signals_are_back_to_their_defaults(void **state)
{
	const struct process_options options = { .argv = (char *[]){ "sleep", "600", NULL } };
	struct error err;
	pid_t pid = 0;

	(void)state;
	signal(SIGTERM, SIG_IGN);
	assert_int_equal(process_start(&options, &pid, &err), 0);
	signal(SIGTERM, SIG_DFL);
	assert_int_equal(process_wait(pid, 10), -ETIMEDOUT);
	kill(pid, SIGTERM);
	assert_int_equal(process_wait(pid, MINUTE_MS), 128 + SIGTERM);
}

static void a_time_out_ends_the_whole_group(void **state)
{
	int ends[2];
	char byte;

	(void)state;
	assert_int_equal(pipe2(ends, O_CLOEXEC), 0);

	const struct process_options options = {
		.argv = SHELL("sleep 600 & yes"),
		.fds = &(struct process_fd){ ends[1], 3 },
		.fd_count = 1,
	};
	struct process_result result;
	struct error err;

	assert_int_equal(process_run(&options, 200, &result, &err), -ETIMEDOUT);
	/* The pipe ends only when nobody is left to hold it. */
	close(ends[1]);
	assert_int_equal(fd_read(ends[0], &byte, 1), 0);
	close(ends[0]);
}

static void a_missing_program_is_told_from_a_missing_directory(void **state)
{
	const struct process_options missing = { .argv = (char *[]){ "no-such-program", NULL } };
	const struct process_options lost = { .argv = SHELL(":"), .cwd = "/no/such/directory" };
	AUTO_FREE char *self = process_sibling("process_test");
	struct error err;
	pid_t pid = 0;

	(void)state;
	assert_int_equal(process_start(&missing, &pid, &err), -ENOENT);
	assert_int_equal(process_start(&lost, &pid, &err), -EIO);
	unit_assert_contains(err.message, "in /no/such/directory: No such file");
	assert_int_equal(access(self, X_OK), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(captures_both_streams_up_to_a_bound),
		cmocka_unit_test(the_child_has_only_the_listed_descriptors),
		cmocka_unit_test(signals_are_back_to_their_defaults),
		cmocka_unit_test(a_time_out_ends_the_whole_group),
		cmocka_unit_test(a_missing_program_is_told_from_a_missing_directory),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
