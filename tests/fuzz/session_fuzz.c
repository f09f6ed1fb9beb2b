/* A record that decodes must encode to one that does, and be safe for all that is done with it. */
#include <assert.h>
#include <string.h>

#include "fs/view/guide.h"
#include "store/objects/meta.h"
#include "store/records/history.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void require_entry_name(const char *name)
{
	assert(entry_name_valid(name, strlen(name)));
}

static void use(struct session *session)
{
	const struct inputs *inputs = session_inputs(session);
	RELEASE(buf) struct buf text = { 0 };
	struct error err;

	for (size_t i = 0; i < inputs->reference_count; i++)
		require_entry_name(inputs->references[i].name);
	for (size_t i = 0; i < inputs->attachment_count; i++)
		require_entry_name(inputs->attachments[i].name);
	guide_write_rules(session, &text);
	guide_write_catalogue(session, &text);
	guide_write_prompt(session, &text);
	history_add_checkpoint(session, &(struct checkpoint){ .id = session->head.id });
	if (history_end_turn(session, &err) < 0)
		(void)history_begin_turn(session, &(struct turn_rules){ 0 }, &err);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO(cJSON) cJSON *document = NULL;
	AUTO(session) struct session *session = NULL;
	AUTO(session) struct session *copy = NULL;
	struct error err;

	if (json_parse((const char *)data, size, &document, &err) < 0 ||
	    session_decode(document, &session, &err) < 0)
		return 0;

	AUTO(cJSON) cJSON *encoded = session_encode(session);
	const int result = session_decode(encoded, &copy, &err);

	assert(result == 0);
	use(session);
	return 0;
}
