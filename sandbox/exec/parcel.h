/*
 * A parcel: one file or tree as a stream of frames, on its way into or out of a sandbox. It holds
 * directories, regular files and the executable bit. No link is followed, packed or written
 * through, and a name cannot leave its directory, so the other end need not be trusted.
 */
#pragma once

#include "store/util/error.h"

/* More than a large project with its dependencies. */
#define PARCEL_ENTRIES_MAX 200000
/* Each level holds a descriptor. */
#define PARCEL_DEPTH_MAX 128

/* Set the first three; the counts are results. Past a limit the error is ERROR_LIMIT. */
struct parcel {
	int fd;
	uint64_t bytes_max;
	bool spares_git; /* unpacking passes over a .git in the tree, if there is one already */
	uint64_t files;
	uint64_t directories;
	uint64_t bytes;
	/* What was left out. */
	uint64_t symlinks;
	uint64_t special_files;
	uint64_t spared;
};

/* Writes `name` of `dir`. ERROR_UNSAFE_ENTRY if that is itself a link or a special file. */
int parcel_pack(struct parcel *parcel, int dir, const char *name, struct error *err);

/* Reads a parcel through and changes nothing. */
int parcel_check(struct parcel *parcel, struct error *err);
/* Unpacks as `name` of `dir`. Directories are merged, and each file is replaced in one step. */
int parcel_unpack(struct parcel *parcel, int dir, const char *name, struct error *err);
/* As cp does: if `name` is a directory, or is to be one, the parcel becomes `own_name` in it. */
int parcel_unpack_at(struct parcel *parcel, int dir, const char *name, bool is_directory,
		     const char *own_name, struct error *err);

/* Opens a subdirectory, and makes it first if asked. ERROR_UNSAFE_ENTRY for a link. */
int parcel_enter(int dir, const char *name, bool create, int *out, struct error *err);
/* Counts one more entry (`counter`), or more bytes, against the limits. */
int parcel_count_entry(struct parcel *parcel, uint64_t *counter, unsigned depth, struct error *err);
int parcel_count_bytes(struct parcel *parcel, uint64_t size, struct error *err);
