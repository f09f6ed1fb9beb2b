/* Sizes, durations, counts, times, suggestions, escapes and the encodings of saved files. */
#include <assert.h>
#include <string.h>

#include "store/util/text.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void parse_quantities(const char *text)
{
	struct error err;
	uint64_t number = 0;
	int64_t ms = 0;

	text_parse_count(text, &number, &err);
	if (text_parse_size(text, &number, &err) == 0)
		assert(number <= INT64_MAX && text_size(number).text[0]);
	if (text_parse_duration(text, &ms, &err) == 0)
		assert(ms >= 0 && text_parse_duration(text_duration(ms).text, &ms, &err) == 0);
	if (text_parse_time(text, &ms))
		assert(text_parse_time(text_time(ms).text, &ms));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	RELEASE(buf) struct buf text = { 0 };
	RELEASE(buf) struct buf printable = { 0 };
	RELEASE(strvec) struct strvec words = { 0 };

	buf_add(&text, data, size);
	parse_quantities(text.data);
	strvec_add_all(&words, "snapshot", text.data + size / 2, NULL);
	text_suggest(text.data, &words);
	text_add_printable(&printable, text.data);
	assert(utf8_valid(printable.data, printable.size) &&
	       !strpbrk(buf_string(&printable), "\n\033"));
	text_normalise(&text);
	assert(!memchr(text.data, '\r', text.size));
	return 0;
}
