/*
 * What a program can see of files, as text that is equal on two filesystems that behave alike.
 *
 * It leaves out what POSIX leaves to the filesystem: the order of a listing, a directory's size,
 * block counts and the values of inode numbers. Functions that give an int give 0 or -errno.
 */
#pragma once

#include <sys/stat.h>

#include "store/util/error.h"
#include "store/util/text.h"

/*
 * Tests set times before this one (in 2020), and those are compared to the nanosecond. Any later
 * one reads "recent", so a missing or a needless update of an mtime shows without a common clock.
 */
#define OBSERVE_RECENT 1600000000

void observe_status(struct buf *out, const struct stat *status);
/* Names with their types, sorted. */
int observe_listing(struct buf *out, int dir, const char *path);
/* Names and values of the user xattrs, sorted. */
int observe_xattrs(struct buf *out, int fd);

/* Fails with the first byte at which two open files differ. */
int compare_files(int subject, int reference, struct error *err);
/* Fails with the first difference between two trees, in the above or in which names are links. */
int compare_trees(int subject, int reference, struct error *err);
