/* The first byte of each step of a change. The numbers are part of the home's format. */
#pragma once

enum step {
	STEP_INODE = 1,
	STEP_LINK = 2,
	STEP_UNLINK = 3,
	STEP_ORPHAN = 4,
	STEP_DROP = 5,
	STEP_ATTRIBUTES = 6,
	STEP_EXTENT = 7,
	STEP_SIZE = 8,
	STEP_XATTRS = 9,
	STEP_MAPPABLE = 10,
	STEP_SETTLE = 11,
	STEP_LINEAGE = 12,
	STEP_STALE = 13,
	STEP_INVALIDATED = 14,
	STEP_DISOWN = 15,
};
