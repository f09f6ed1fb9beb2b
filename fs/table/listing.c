#include "fs/table/listing.h"

#include <string.h>

static int collect(void *context, const struct entry *entry, uint64_t rank, struct error *err)
{
	struct listing *listing = context;

	(void)err;
	*ARRAY_PUSH(listing->entries, listing->count) =
		(struct listed){ .name = xstrdup(entry->name), .meta = entry->meta, .rank = rank };
	return 0;
}

int listing_read(struct reading *reading, const struct subtree *dir, struct listing *out,
		 struct error *err)
{
	return tree_list(reading, dir, 0, collect, out, err);
}

void listing_release(struct listing *listing)
{
	for (size_t i = 0; i < listing->count; i++)
		free(listing->entries[i].name);
	free(listing->entries);
	*listing = (struct listing){ 0 };
}

static int compare_name(const void *name, const void *entry)
{
	return strcmp(name, ((const struct listed *)entry)->name);
}

struct listed *listing_find(const struct listing *listing, const char *name)
{
	if (!listing->count)
		return NULL;
	return bsearch(name, listing->entries, listing->count, sizeof(*listing->entries),
		       compare_name);
}
