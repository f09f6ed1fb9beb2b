#include "store/backend/s3/document.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	RELEASE(s3_document) struct s3_document document = { 0 };

	if (s3_document_parse((const char *)data, size, &document) != (document.root != NULL))
		abort();
	for (size_t i = 0; i < document.item_count; i++)
		if (!document.items[i].key)
			abort();
	return 0;
}
