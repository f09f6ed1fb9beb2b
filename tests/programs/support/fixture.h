/*
 * The frame of the POSIX cases, which hold on ext4 and must hold in modules/.
 *
 *	PROGRAM prepare DIR	gives each case a directory of its own in DIR
 *	PROGRAM run DIR		runs each case in its directory, as root
 *
 * The two steps are apart so that the files can travel through a checkpoint or a snapshot, and be
 * met before they are fetched. A case's directory holds, all with the mtime FIXTURE_TIME:
 *
 *	file		FIXTURE_TEXT
 *	other		"other"
 *	big		FIXTURE_BIG bytes, those of fixture_big()
 *	dir/inner	"inner"
 *	empty/
 *	many/N		for N below FIXTURE_MANY, if the name of the case starts with "listing"
 */
#pragma once

#include <fcntl.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "store/objects/meta.h"

#include <cmocka.h>

#define FIXTURE_TEXT "twenty-one bytes here"
#define FIXTURE_TEXT_SIZE (sizeof(FIXTURE_TEXT) - 1)
#define FIXTURE_TIME 1000000000
#define FIXTURE_BIG (3 * CHUNK_SIZE + 100)
/* Several of the kernel's requests for a listing. */
#define FIXTURE_MANY 1500

#define CASE(function)                                                                   \
	cmocka_unit_test_prestate_setup_teardown(function, fixture_enter, fixture_leave, \
						 (void *)#function)
#define DEFINE_CASE(name) static void name(__attribute__((unused)) void **state)

int fixture_enter(void **state);
int fixture_leave(void **state);
int fixture_main(const struct CMUnitTest *cases, size_t count, int argc, char **argv);

/* Asserts that a call succeeds, and yields its result. */
#define OK(call) fixture_expect((call), 0, #call, __FILE__, __LINE__)
#define FAILS(errnum, call) fixture_expect((call), (errnum), #call, __FILE__, __LINE__)
int fixture_expect(long result, int errnum, const char *call, const char *file, int line);

/* The caller frees it. */
char *fixture_big(void);
/* Acts as that user, in the group of the same number and no other, until the case ends. */
void become(uid_t user);
void put(const char *path, const char *text);
/* Does not follow a link, and asks the filesystem as well as the kernel's cache. */
struct stat status_of(const char *path);
struct stat status_of_fd(int fd);
/* These read twice: what the kernel has cached, and then what the filesystem gives. */
void assert_fd_holds(int fd, const void *data, size_t size);
void assert_holds(const char *path, const void *data, size_t size);
void assert_text(const char *path, const char *text);
/* Reaps a child, which must have exited with 0. */
void assert_child_succeeds(pid_t child);
