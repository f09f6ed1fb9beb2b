/* Any stream gives bounded UTF-8, the same however it is split. Three bytes choose the sizes. */
#include <assert.h>
#include <string.h>

#include "sandbox/exec/clip.h"
#include "store/util/text.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static char *clip_in_pieces(const uint8_t *data, size_t size, size_t piece)
{
	RELEASE(clip) struct clip clip = { .limit = data[0], .keep = MIN(data[1], data[0] / 2) };
	char *text;

	for (size_t at = 3; at < size; at += piece)
		clip_add(&clip, (const char *)data + at, MIN(piece, size - at));
	text = clip_finish(&clip);
	assert((clip.omitted > 0) == (clip.length > clip.limit));
	assert(clip.text.size <= 4 * clip.limit);
	return text;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	if (size < 3)
		return 0;

	AUTO_FREE char *whole = clip_in_pieces(data, size, size);
	AUTO_FREE char *split = clip_in_pieces(data, size, data[2] + 1U);

	assert(utf8_valid(whole, strlen(whole)));
	assert(strcmp(whole, split) == 0);
	return 0;
}
