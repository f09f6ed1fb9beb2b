#include "store/objects/content.h"

#include <string.h>

#include "store/objects/chunk_list.h"
#include "tests/unit/support/test_store.h"

#define MODEL_CHUNKS_MAX 24

/* A sparse file, by its chunks that are no holes. Each is filled with one byte. */
struct model {
	uint64_t size;
	struct {
		uint64_t index;
		uint8_t byte;
	} chunks[MODEL_CHUNKS_MAX];
	size_t count;
};

static size_t length_of(const struct model *model, uint64_t index)
{
	return MIN(CHUNK_SIZE, model->size - index * CHUNK_SIZE);
}

static struct content stream_model(struct writer *writer, const struct model *model)
{
	AUTO(content_builder) struct content_builder *builder = content_builder_new(writer);
	AUTO_FREE char *data = xmalloc(CHUNK_SIZE);
	struct content content;
	uint64_t position = 0;
	struct error err;

	for (size_t i = 0; i < model->count; i++) {
		const uint64_t index = model->chunks[i].index;

		memset(data, model->chunks[i].byte, CHUNK_SIZE);
		assert_ok(content_builder_add_zeros(builder, index * CHUNK_SIZE - position, &err));
		assert_ok(content_builder_add(builder, data, length_of(model, index), &err));
		position = index * CHUNK_SIZE + length_of(model, index);
	}
	assert_ok(content_builder_add_zeros(builder, model->size - position, &err));
	assert_ok(content_builder_finish(builder, &content, &err));
	return content;
}

/* Chunks at which a page or a level ends. */
static const uint64_t edges[] = { 0,	1,	 2,	  1023,	   1024,    1025,
				  5000, 1048575, 1048576, 1048577, 67108863 };

/* Gives `model` another size and some other chunks, and writes that as a patch. */
static struct content patch_model(struct writer *writer, struct reading *reading,
				  const struct content *base, struct model *model, uint64_t *seed)
{
	const uint64_t last = edges[seeded_below(seed, ARRAY_SIZE(edges))];
	struct model next = { .size = last * CHUNK_SIZE +
				      (seeded_below(seed, 2) ? CHUNK_SIZE : 99) };
	struct chunk_change changes[ARRAY_SIZE(edges)] = { 0 };
	struct content_patch patch = { base, seeded_below(seed, 4) ? UINT64_MAX : 1024, next.size,
				       changes, 0 };
	AUTO_FREE char *data = xmalloc(CHUNK_SIZE);
	struct content content;
	struct error err;

	for (size_t e = 0; e < ARRAY_SIZE(edges) && edges[e] <= last; e++) {
		const size_t length = length_of(&next, edges[e]);
		uint8_t byte = 0;

		for (size_t i = 0; i < model->count; i++)
			if (model->chunks[i].index == edges[e] && edges[e] < patch.kept)
				byte = model->chunks[i].byte;
		if (seeded_below(seed, 4) == 0 || (byte && length != length_of(model, edges[e]))) {
			struct chunk_change *change = &changes[patch.change_count++];

			byte = (uint8_t)seeded_below(seed, 4);
			change->index = edges[e];
			memset(data, byte, length);
			if (byte)
				assert_ok(writer_add(writer, OBJECT_CHUNK, data, length,
						     &change->hash, &err));
		}
		next.chunks[next.count].index = edges[e];
		next.chunks[next.count].byte = byte;
		next.count += byte != 0;
	}
	assert_ok(content_write_patch(writer, reading, &patch, &content, &err));
	*model = next;
	return content;
}

static void check_model(struct reading *reading, const struct content *content,
			const struct model *model)
{
	uint64_t offset = 0;
	struct error err;
	uint8_t byte = 0;

	for (size_t i = 0; i < model->count; i++) {
		const uint64_t start = model->chunks[i].index * CHUNK_SIZE;
		const uint64_t end = start + length_of(model, model->chunks[i].index);
		uint64_t hole = 0;

		assert_ok(content_seek(reading, content, offset, true, &offset, &err));
		assert_int_equal(offset, start);
		assert_ok(content_read(reading, content, end - 1, 1, &byte, &err));
		assert_int_equal(byte, model->chunks[i].byte);
		assert_ok(content_seek(reading, content, start, false, &hole, &err));
		if (i + 1 == model->count || model->chunks[i + 1].index * CHUNK_SIZE != end)
			assert_int_equal(hole, end);
		offset = end;
	}
	assert_ok(content_seek(reading, content, offset, true, &offset, &err));
	assert_int_equal(offset, model->size);
}

static void a_patch_equals_the_same_file_written_whole(void **state)
{
	AUTO(host) struct host *host = host_open("home", GIB);
	AUTO(snapshot) struct snapshot *snapshot = NULL;
	struct meta file = { .mode = S_IFREG | 0644 };
	struct model model = { 0 };
	uint64_t seed = 1;

	(void)state;
	for (int round = 0; round < 120; round++) {
		AUTO(writer)
		struct writer *writer = test_writer(host, snapshot ? snapshot_id(snapshot) : NULL);

		file.content = patch_model(writer, &(struct reading){ .snapshot = snapshot },
					   &file.content, &model, &seed);

		const struct content whole = stream_model(writer, &model);
		const struct hash id = test_commit_one(writer, &file);

		assert_memory_equal(&file.content, &whole, sizeof(whole));
		assert_in_range(writer_stats(writer).stored_bytes, 0, 16 * KIB);
		snapshot_close(snapshot);
		snapshot = snapshot_open(host->repo, &id);
		check_model(&(struct reading){ .snapshot = snapshot }, &file.content, &model);
	}
}

static void the_result_does_not_depend_on_how_the_bytes_arrive(void **state)
{
	const size_t size = 6 * CHUNK_SIZE + 17;
	AUTO(host) struct host *host = host_open("home", GIB);
	AUTO(writer) struct writer *writer = test_writer(host, NULL);
	AUTO(content_builder) struct content_builder *builder = content_builder_new(writer);
	AUTO_FREE char *data = xcalloc(1, size);
	RELEASE(buf) struct buf read = { 0 };
	struct content pieces;
	struct error err;
	uint64_t seed = 2;

	(void)state;
	for (size_t at = 0, part = 0, round = 0; at < size; at += part, round++) {
		part = round == 3 ? 2 * CHUNK_SIZE : seeded_below(&seed, 100000);
		part = MIN(part, size - at);
		if (round % 2) {
			assert_ok(content_builder_add_zeros(builder, part, &err));
		} else {
			seeded_fill(&seed, data + at, part);
			assert_ok(content_builder_add(builder, data + at, part, &err));
		}
	}
	assert_ok(content_builder_finish(builder, &pieces, &err));

	const struct meta whole = test_file(writer, data, size);
	const struct hash id = test_commit_one(writer, &whole);
	AUTO(snapshot) struct snapshot *snapshot = snapshot_open(host->repo, &id);
	struct reading reading = { .snapshot = snapshot };

	assert_memory_equal(&pieces, &whole.content, sizeof(pieces));
	assert_true(pieces.allocated < size);
	assert_ok(content_read_all(&reading, &pieces, size, &read, &err));
	assert_true(read.size == size && memcmp(read.data, data, size) == 0);
	assert_int_equal(content_read_all(&reading, &pieces, size - 1, &read, &err), -E2BIG);
	assert_int_equal(content_read(&reading, &pieces, size, 1, data, &err), -EINVAL);
	assert_int_equal(content_builder_add_zeros(builder, FILE_SIZE_MAX + 1, &err), -E2BIG);
}

static void a_chunk_of_the_wrong_size_is_refused(void **state)
{
	AUTO(host) struct host *host = host_open("home", GIB);
	AUTO(writer) struct writer *writer = test_writer(host, NULL);
	struct meta file = test_file(writer, "abc", 3);
	struct error err;
	char out[4];

	(void)state;
	file.content.size = file.content.allocated = sizeof(out);

	const struct hash id = test_commit_one(writer, &file);
	AUTO(snapshot) struct snapshot *snapshot = snapshot_open(host->repo, &id);

	assert_int_equal(content_read(&(struct reading){ .snapshot = snapshot }, &file.content, 0,
				      sizeof(out), out, &err),
			 -EBADMSG);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		unit_test_in_dir(a_patch_equals_the_same_file_written_whole),
		unit_test_in_dir(the_result_does_not_depend_on_how_the_bytes_arrive),
		unit_test_in_dir(a_chunk_of_the_wrong_size_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
