/* A pin parses or is refused with a reason, and only a writer has parents. */
#include <assert.h>

#include "store/objects/pin_record.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	RELEASE(pin_record) struct pin_record pin = { 0 };
	struct error err;

	if (pin_record_parse((const char *)data, size, &pin, &err) == 0)
		assert(pin.expires_ms >= 0 && (pin.writing || !pin.parents.count));
	else
		assert(err.code == ERROR_CORRUPT || err.code == ERROR_NEWER_FORMAT);
	return 0;
}
