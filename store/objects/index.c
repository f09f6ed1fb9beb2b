#include "store/objects/index.h"

#include <string.h>

#include "store/objects/fetch.h"
#include "store/objects/packer.h"
#include "store/util/hash_table.h"

/* The whole index of a tree of 140,000 files. */
#define PREFETCH_PACKS 6
#define PAGE_ENCODED_SIZE (HASH_SIZE + LOCATION_ENCODED_SIZE)

void index_release(struct index *index)
{
	free(index->pages);
	*index = (struct index){ 0 };
}

void index_copy(struct index *out, const struct index *index)
{
	*out = *index;
	out->pages = xmemdup(index->pages, index->page_count * sizeof(*index->pages));
}

void index_encode(struct buf *out, const struct index *index)
{
	encode_varint(out, index->entries);
	for (size_t i = 0; i < index->page_count; i++) {
		buf_add(out, &index->pages[i].first, HASH_SIZE);
		location_encode(out, &index->pages[i].at);
	}
}

void index_decode(struct decoder *in, struct index *out)
{
	out->entries =
		decode_bounded(in, (uint64_t)in->left / PAGE_ENCODED_SIZE * INDEX_PAGE_ENTRIES);
	out->page_count = howmany(out->entries, INDEX_PAGE_ENTRIES);
	out->pages = xcalloc(out->page_count + 1, sizeof(*out->pages));
	if (!out->entries)
		in->failed = true;
	for (size_t i = 0; i < out->page_count; i++) {
		struct index_page *page = &out->pages[i];

		decode_copy(in, &page->first, HASH_SIZE);
		location_decode(in, &page->at);
		if (page->at.pack.id.kind != PACK_INDEX ||
		    (i > 0 && hash_table_order(&page[-1].first, &page->first) >= 0))
			in->failed = true;
	}
}

struct hash index_identity(const struct index *index)
{
	return hash_of(index->pages, index->page_count * sizeof(*index->pages));
}

size_t index_page_of(const struct index *index, const struct hash *hash)
{
	size_t low = 0;

	for (size_t high = index->page_count; high - low > 1;) {
		const size_t middle = low + (high - low) / 2;

		if (hash_table_order(&index->pages[middle].first, hash) <= 0)
			low = middle;
		else
			high = middle;
	}
	return low;
}

void index_prefetch(struct objects *objects, const struct index *index, size_t page)
{
	const struct pack_ref *last = NULL;
	unsigned packs = 0;

	for (size_t i = 0; i < index->page_count && packs < PREFETCH_PACKS; i++) {
		const struct pack_ref *pack = &index->pages[(page + i) % index->page_count].at.pack;

		if (last && pack_id_equal(&last->id, &pack->id))
			continue;
		if (!fetch_pack_ahead(objects->fetcher, pack))
			return;
		last = pack;
		packs++;
	}
}

static int malformed(const struct index *index, size_t page, struct error *err)
{
	return error_set(err, ERROR_CORRUPT, "a page of %s is malformed; run `carrel fsck`",
			 pack_key(&index->pages[page].at.pack.id).text);
}

static int load_page(struct objects *objects, const struct index *index, size_t page,
		     struct object **out, struct error *err)
{
	const struct location *at = &index->pages[page].at;
	const uint64_t entries =
		MIN(index->entries - page * INDEX_PAGE_ENTRIES, INDEX_PAGE_ENTRIES);
	AUTO(object) struct object *object = NULL;

	if (objects_find(objects, &at->hash, true, &object) < 0) {
		index_prefetch(objects, index, page);
		TRY(fetch_object(objects->fetcher, at, FETCH_WHOLE_PACK, &object, err));
	}
	/* Were a page allowed in two places, a small locator could stand for endless entries. */
	if (object->size != entries * LOCATION_ENCODED_SIZE ||
	    hash_table_order(object->data, &index->pages[page].first) != 0)
		return malformed(index, page, err);
	object_mark_page(object);
	*out = TAKE(object);
	return 0;
}

int index_find(struct objects *objects, const struct index *index, const struct hash *hash,
	       struct location *out, bool *found, struct error *err)
{
	const size_t page = index_page_of(index, hash);
	AUTO(object) struct object *object = NULL;

	TRY(load_page(objects, index, page, &object, err));

	struct decoder in = {
		.next = bsearch(hash, object->data, object->size / LOCATION_ENCODED_SIZE,
				LOCATION_ENCODED_SIZE, hash_table_order),
		.left = LOCATION_ENCODED_SIZE,
	};

	*found = in.next != NULL;
	if (*found)
		location_decode(&in, out);
	return in.failed ? malformed(index, page, err) : 0;
}

int index_visit_page(struct objects *objects, const struct index *index, size_t page,
		     location_fn *visit, void *context, struct error *err)
{
	AUTO(object) struct object *object = NULL;

	TRY(load_page(objects, index, page, &object, err));
	for (struct decoder in = { .next = object->data, .left = object->size }; in.left;) {
		struct location location;

		location_decode(&in, &location);
		if (in.failed)
			return malformed(index, page, err);
		visit(context, &location);
	}
	return 0;
}

int index_visit(struct objects *objects, const struct index *index, location_fn *visit,
		void *context, struct error *err)
{
	for (size_t page = 0; page < index->page_count; page++)
		TRY(index_visit_page(objects, index, page, visit, context, err));
	return 0;
}

int index_write(struct packer *packer, const struct location *entries, size_t count,
		struct index *out, struct error *err)
{
	const size_t page_count = howmany(count, INDEX_PAGE_ENTRIES);
	AUTO_FREE struct index_page *pages = xcalloc(page_count, sizeof(*pages));
	RELEASE(hash_table) struct hash_table written = HASH_TABLE_OF(struct location);

	for (size_t page = 0; page < page_count; page++) {
		const size_t first = page * INDEX_PAGE_ENTRIES;
		RELEASE(buf) struct buf data = { 0 };

		for (size_t i = first; i < MIN(count, first + INDEX_PAGE_ENTRIES); i++)
			location_encode(&data, &entries[i]);
		pages[page].first = entries[first].hash;
		pages[page].at.hash = hash_of(data.data, data.size);
		TRY(packer_add(packer, PACK_INDEX, &pages[page].at.hash, data.data, data.size,
			       err));
	}
	TRY(packer_finish(packer, &written, err));
	for (size_t page = 0; page < page_count; page++)
		pages[page].at =
			*(struct location *)hash_table_find(&written, &pages[page].at.hash);
	*out = (struct index){ count, TAKE(pages), page_count };
	return 0;
}
