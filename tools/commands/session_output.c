#include "tools/commands/session_output.h"

#include <inttypes.h>
#include <stdio.h>

void session_encode_summary(cJSON *object, struct repo *repo, const struct session *session)
{
	json_add_string(object, "session", session->name);
	json_add_time(object, "created_at", session->created_ms);
	json_add_string(object, "forked_from", session->forked_from);
	json_add_bool(object, "archived", session->archived);
	json_add_uint(object, "checkpoint", session->head.number);
	json_add_hash(object, "id", &session->head.id);
	json_add_time(object, "saved_at", session->head.created_ms);
	json_add_uint(object, "turn", session->turn.number);
	json_add_bool(object, "turn_open", session->turn.open);
	if (!lease_is_held(repo, &session->lease)) {
		cJSON_AddNullToObject(object, "lease");
		return;
	}

	cJSON *lease = cJSON_AddObjectToObject(object, "lease");

	json_add_string(lease, "holder", session->lease.holder);
	json_add_time(lease, "expires_at", session->lease.expires_ms);
}

static void encode_inputs(cJSON *object, const struct inputs *inputs)
{
	cJSON *references = cJSON_AddArrayToObject(object, "references");
	cJSON *attachments = cJSON_AddArrayToObject(object, "attachments");

	for (size_t i = 0; i < inputs->reference_count; i++) {
		const struct reference *reference = &inputs->references[i];
		cJSON *item = json_push_object(references);

		json_add_string(item, "name", reference->name);
		json_add_string(item, "snapshot", reference->source);
		json_add_string(item, "draft", reference->draft);
		json_add_hash(item, "id", &reference->summary.id);
		json_add_uint(item, "files", reference->summary.files);
		json_add_uint(item, "bytes", reference->summary.bytes);
	}
	for (size_t i = 0; i < inputs->attachment_count; i++)
		attachment_encode(json_push_object(attachments), &inputs->attachments[i]);
}

void turn_encode_open(cJSON *object, const struct turn *turn)
{
	json_add_uint(object, "turn", turn->number);
	json_add_time(object, "began_at", turn->began_ms);
	json_add_uint(object, "base", turn->base);
	turn_rules_encode(object, &turn->rules);
	encode_inputs(object, &turn->inputs);
}

void session_encode_details(cJSON *object, struct repo *repo, const struct session *session)
{
	session_encode_summary(object, repo, session);
	cJSON_AddItemToObject(object, "settings", session_settings_encode(&session->settings));
	encode_inputs(object, &session->staged);
	if (session->turn.open)
		turn_encode_open(cJSON_AddObjectToObject(object, "current_turn"), &session->turn);
	else
		cJSON_AddNullToObject(object, "current_turn");
}

void session_encode_seeding(cJSON *object, const struct source_report *seeded)
{
	cJSON *modules = cJSON_AddObjectToObject(object, "modules");

	json_add_uint(modules, "files", seeded->summary.files);
	json_add_uint(modules, "bytes", seeded->summary.bytes);
	json_add_uint(modules, "new_bytes", seeded->written.new_bytes);
}

struct short_text session_state(const struct session *session)
{
	struct short_text state;

	if (session->turn.open)
		(void)snprintf(state.text, sizeof(state.text), "in turn %" PRIu64,
			       session->turn.number);
	else
		text_copy(state.text, sizeof(state.text), session->archived ? "archived" : "idle");
	return state;
}

static void add_text(struct columns *table, const char *heading, const char *text)
{
	if (!text)
		return;
	columns_add(table, "%s", heading);
	columns_add(table, "%s", text);
}

static void add_list(struct columns *table, const char *heading, const struct strvec *list)
{
	for (size_t i = 0; i < list->count; i++)
		add_text(table, heading, list->items[i]);
}

static void add_limit(struct columns *table, const char *heading, uint64_t limit, bool is_size)
{
	columns_add(table, "%s", heading);
	if (limit == 0)
		columns_add(table, "no limit");
	else if (is_size)
		columns_add(table, "%s", text_size(limit).text);
	else
		columns_add(table, "%" PRIu64, limit);
}

static void describe_settings(struct columns *table, const struct session_settings *settings)
{
	add_text(table, "symlinks", settings->contained_symlinks ? "contained" : "deny");
	add_list(table, "symlink-prefix", &settings->symlink_prefixes);
	add_limit(table, "quota", settings->quota_bytes, true);
	add_limit(table, "quota-inodes", settings->quota_inodes, false);
	add_list(table, "scratch", &settings->scratch);
	add_list(table, "local", &settings->local);
	add_text(table, "between-turns",
		 settings->read_only_between_turns ? "read-only" : "writable");
	add_limit(table, "keep-checkpoints", settings->keep_checkpoints, false);
	add_limit(table, "max-attachments", settings->max_attachments, false);
	add_limit(table, "max-attachment-size", settings->max_attachment_size, true);
	add_list(table, "attachment-type", &settings->attachment_types);
}

static void describe_inputs(struct columns *table, const struct inputs *inputs)
{
	for (size_t i = 0; i < inputs->reference_count; i++) {
		const struct reference *reference = &inputs->references[i];
		const char *origin = reference->draft ? reference->draft : reference->source;

		columns_add(table, "%s", reference->draft ? "draft" : "reference");
		columns_add(table, "%s%s%s (%.12s, %s)", reference->name, origin ? "=" : "",
			    origin ? origin : "", hash_hex(&reference->summary.id).text,
			    text_size(reference->summary.bytes).text);
	}
	for (size_t i = 0; i < inputs->attachment_count; i++) {
		const struct attachment *attachment = &inputs->attachments[i];

		columns_add(table, "attachment");
		columns_add(table, "%s (%s, %s)", attachment->name, attachment->kind,
			    text_size(attachment->size).text);
	}
}

void session_describe(struct columns *table, struct repo *repo, const struct session *session)
{
	const struct turn *turn = &session->turn;

	add_text(table, "session", session->name);
	add_text(table, "created", text_time(session->created_ms).text);
	add_text(table, "forked from", session->forked_from);
	add_text(table, "state", session_state(session).text);
	if (turn->open) {
		add_list(table, "write", &turn->rules.write);
		add_text(table, "write", turn->rules.read_only ? "nothing (a review turn)" : NULL);
		add_text(table, "skill", turn->rules.skill);
		add_text(table, "note", turn->rules.note);
	}
	columns_add(table, "checkpoint");
	columns_add(table, "%" PRIu64 ", saved %s", session->head.number,
		    text_time(session->head.created_ms).text);
	if (lease_is_held(repo, &session->lease)) {
		columns_add(table, "lease");
		columns_add(table, "%s, until %s", session->lease.holder,
			    text_time(session->lease.expires_ms).text);
	}
	describe_inputs(table, &session->staged);
	describe_settings(table, &session->settings);
}
