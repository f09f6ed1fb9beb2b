/* The last line is a path and the rest are patterns, read as a .gitignore and as typed. */
#include <string.h>

#include "store/util/glob.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void ask(const struct globs *globs, const char *path)
{
	if (globs_match(globs, path, false) == GLOB_MATCHED && globs_empty(globs))
		abort();
	globs_cover(globs, path, true);
	globs_select(globs, path, false);
	globs_lead_through(globs, path);
	globs_reach_into(globs, path);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO_FREE char *text = xstrndup((const char *)data, size);
	AUTO(globs) struct globs *ignored = globs_parse_ignore_file((const char *)data, size);
	AUTO(globs) struct globs *typed = NULL;
	RELEASE(strvec) struct strvec patterns = { 0 };
	char *path = text;
	struct error err;

	while (strchr(path, '\n'))
		strvec_add(&patterns, strsep(&path, "\n"));
	ask(ignored, path);
	if (globs_new(&patterns, GLOB_ROOTED, &typed, &err) == 0)
		ask(typed, path);
	return 0;
}
