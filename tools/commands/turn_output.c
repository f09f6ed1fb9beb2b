#include "tools/commands/turn_output.h"

#include "tools/commands/changes_output.h"

void refusals_encode(cJSON *object, const struct refusals *refusals)
{
	cJSON *array = cJSON_AddArrayToObject(object, "refusals");

	for (size_t i = 0; i < refusals->count; i++) {
		const struct refused *refused = &refusals->items[i];
		cJSON *item = json_push_object(array);

		json_add_string(item, "operation", refused->operation);
		json_add_string(item, "path", refused->path);
		json_add_string(item, "process", refused->process);
		json_add_string(item, "refusal", refusal_name(refused->refusal));
		json_add_string(item, "remedy", refusal_remedy(refused->refusal));
		json_add_uint(item, "count", refused->count);
	}
	json_add_uint(object, "refused", refusals->total);
}

void turn_report_encode(cJSON *object, const struct turn_report *report)
{
	const struct work_turn_ended *ended = &report->ended;

	json_add_uint(object, "turn", ended->turn);
	json_add_uint(object, "base", ended->base);
	json_add_uint(object, "checkpoint", ended->saved.checkpoint);
	json_add_hash(object, "id", &ended->saved.id);
	json_add_bool(object, "changed", turn_report_changed(report));
	json_add_uint(object, "new_bytes", ended->saved.new_bytes);
	json_add_uint(object, "dropped", ended->dropped);
	changes_encode(object, &report->changes);
	refusals_encode(object, &report->refusals);
}
