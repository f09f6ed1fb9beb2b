/* What all readers and writers of one repo share: the cache, the fetches under way and the pins. */
#pragma once

struct repo;
struct objects;

/* Opens nothing and starts no thread. The settings, log and back end of `repo` are set already. */
struct objects *objects_new(struct repo *repo);
/*
 * Removes the pins of committed snapshots, cancels the back end and so the prefetches, and finishes
 * the cache's writes. Call it after every snapshot and writer is closed, and before backend_close.
 */
void objects_free(struct objects *objects);
