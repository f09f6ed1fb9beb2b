#include "sandbox/exec/clip.h"

#include <inttypes.h>
#include <string.h>

#include "store/util/text.h"

#define REPLACEMENT "\xef\xbf\xbd"
#define CHARACTER_SIZE_MAX 4

void clip_release(struct clip *clip)
{
	buf_release(&clip->head);
	buf_release(&clip->tail);
	buf_release(&clip->pending);
	*clip = (struct clip){ 0 };
}

static void keep_last_bytes(struct buf *text, size_t from)
{
	if (from == 0)
		return;
	memmove(text->data, text->data + from, text->size - from);
	buf_resize(text, text->size - from);
}

/* The size of the first `count` characters of valid text. */
static size_t prefix_size(const char *text, uint64_t count)
{
	size_t size = 0;

	for (; count > 0; count--)
		for (size++; (text[size] & 0xc0) == 0x80;)
			size++;
	return size;
}

/* Takes in `count` characters of valid text. */
static void add_run(struct clip *clip, const char *text, size_t size, uint64_t count)
{
	size_t head_size = 0;

	for (uint64_t i = 0; i < count && clip->length + i < clip->keep; i++)
		head_size += utf8_next(text + head_size, size - head_size, NULL);
	buf_add(&clip->head, text, head_size);
	buf_add(&clip->tail, text + head_size, size - head_size);
	clip->length += count;
}

/* Decodes the pending bytes, but for the last `spare`. */
static void decode(struct clip *clip, size_t spare)
{
	const char *text = buf_string(&clip->pending);
	const size_t size = clip->pending.size;
	size_t start = 0;
	size_t at = 0;
	uint64_t count = 0;

	while (at + spare < size) {
		const size_t length = (uint8_t)text[at] < 0x80
					      ? text[at] != '\0'
					      : utf8_next(text + at, size - at, NULL);

		if (length > 0) {
			at += length;
			count++;
			continue;
		}
		add_run(clip, text + start, at - start, count);
		add_run(clip, REPLACEMENT, strlen(REPLACEMENT), 1);
		start = ++at;
		count = 0;
	}
	add_run(clip, text + start, at - start, count);
	keep_last_bytes(&clip->pending, at);
}

static void drop_middle(struct clip *clip)
{
	const uint64_t excess = clip->length - clip->omitted - 2 * clip->keep;

	keep_last_bytes(&clip->tail, prefix_size(clip->tail.data, excess));
	clip->omitted += excess;
}

void clip_add(struct clip *clip, const char *data, size_t size)
{
	buf_add(&clip->pending, data, size);
	decode(clip, CHARACTER_SIZE_MAX - 1);
	/* Not at every call, or a long tail would be moved again for each small write. */
	if (clip->length - clip->omitted > 2 * clip->limit)
		drop_middle(clip);
}

char *clip_finish(struct clip *clip)
{
	decode(clip, 0);
	if (clip->length <= clip->limit)
		return xasprintf("%s%s", buf_string(&clip->head), buf_string(&clip->tail));
	drop_middle(clip);
	return xasprintf("%s\n[%" PRIu64 " characters omitted]\n%s", buf_string(&clip->head),
			 clip->omitted, buf_string(&clip->tail));
}
