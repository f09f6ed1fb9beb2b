/* Crash points, with which tests kill a process between two steps that must survive it. */
#pragma once

/*
 * If $CARREL_CRASH_DIR holds a file called `name`, removes that file and dies by SIGKILL. So a test
 * arms a point once, also in a running daemon, and sees from the missing file that it was reached.
 * Names read "area.step".
 */
void crash_point(const char *name);
