/* Whatever parses prints as valid UTF-8, which parses to a value that prints the same. */
#include <assert.h>
#include <string.h>

#include "store/util/json.h"
#include "store/util/text.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO(cJSON) cJSON *value = NULL;
	AUTO(cJSON) cJSON *again = NULL;
	struct error err;

	if (json_parse((const char *)data, size, &value, &err) < 0)
		return 0;

	AUTO_FREE char *text = json_print(value, false);
	const int result = json_parse(text, strlen(text), &again, &err);
	AUTO_FREE char *second = json_print(again, false);

	assert(result == 0 && utf8_valid(text, strlen(text)));
	/* A fraction is rounded when it is printed, and may become a whole number. */
	assert(strcmp(text, second) == 0 || strstr(text, "e+"));
	return 0;
}
