/* The stored record of a snapshot name. What parses must survive being written again. */
#include "store/records/name.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	RELEASE(name_record) struct name_record record = { 0 };
	RELEASE(snapshot_summary) struct snapshot_summary again = { 0 };
	AUTO(cJSON) cJSON *object = cJSON_CreateObject();
	struct error err;

	if (name_record_parse("sdk", (const char *)data, size, &record, &err) < 0)
		return 0;
	snapshot_summary_encode(object, &record.summary);
	if (snapshot_summary_decode(object, &again, &err) < 0 ||
	    again.skill_count != record.summary.skill_count)
		abort();
	return 0;
}
