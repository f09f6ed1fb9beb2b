/*
 * The part of json.h that reads and writes text. cJSON parses, after a pass that deals with the
 * escapes it gets wrong. Printing is done here, since cJSON rounds large integers and writes
 * invalid UTF-8 as it is.
 */
#include "store/util/json.h"

#include <string.h>

#include "store/util/text.h"

#define UNICODE_ESCAPE_LENGTH 6
/* Byte NN, from 0x80 up, is written as this plus NN. */
#define BYTE_SURROGATES 0xdc00

static int syntax_error(const char *text, size_t at, const char *what, struct error *err)
{
	size_t line = 1;

	for (size_t i = 0; i < at; i++)
		line += text[i] == '\n';
	return error_set(err, ERROR_BAD_FORMAT, "line %zu: %s", line, what);
}

/* The value of \uXXXX, or -1. */
static int unicode_escape(const char *text, size_t size)
{
	uint8_t bytes[2];

	if (size < UNICODE_ESCAPE_LENGTH || !hex_decode(text + 2, bytes, sizeof(bytes)))
		return -1;
	return bytes[0] << 8 | bytes[1];
}

/* Copies `text` with each \udcNN as its byte, and refuses what would cut a string short. */
static int restore_bytes(const char *text, size_t size, struct buf *out, struct error *err)
{
	const char *nul = size ? memchr(text, '\0', size) : NULL;
	size_t pair_at = SIZE_MAX; /* where the second half of a surrogate pair would be */
	size_t copied = 0;

	if (nul)
		return syntax_error(text, (size_t)(nul - text), "a NUL byte is not text", err);
	for (size_t at = 0; at + 1 < size; at++) {
		if (text[at] != '\\')
			continue;
		if (text[at + 1] != 'u') {
			at++;
			continue;
		}

		const int unit = unicode_escape(text + at, size - at);

		if (unit <= 0)
			return syntax_error(text, at, "\\u needs four digits other than 0000", err);
		if (unit >= 0xd800 && unit <= 0xdbff) {
			pair_at = at + UNICODE_ESCAPE_LENGTH;
		} else if (at != pair_at && (unit & 0xff80) == BYTE_SURROGATES + 0x80) {
			buf_add(out, text + copied, at - copied);
			buf_add_char(out, (char)(unit & 0xff));
			copied = at + UNICODE_ESCAPE_LENGTH;
		}
	}
	buf_add(out, size ? text + copied : "", size - copied);
	return 0;
}

int json_parse(const char *text, size_t size, cJSON **out, struct error *err)
{
	RELEASE(buf) struct buf plain = { 0 };
	const char *end = NULL;

	TRY(restore_bytes(text, size, &plain, err));

	cJSON *value = cJSON_ParseWithLengthOpts(plain.data, plain.size + 1, &end, true);

	if (!value) {
		const size_t at = end ? (size_t)(end - plain.data) : 0;

		return syntax_error(plain.data, at,
				    at < plain.size ? "not valid JSON" : "the JSON ends too early",
				    err);
	}
	*out = value;
	return 0;
}

/* The length of the comment that starts at `text`, or 0. One that is never closed is none. */
static size_t comment_length(const char *text)
{
	if (text[0] == '#' || text_starts_with(text, "//"))
		return strcspn(text, "\n");

	const char *end = text_starts_with(text, "/*") ? strstr(text + 2, "*/") : NULL;

	return end ? (size_t)(end + 2 - text) : 0;
}

static size_t string_length(const char *text)
{
	size_t length = 1;

	while (text[length] && text[length] != '"')
		length += text[length] == '\\' && text[length + 1] ? 2 : 1;
	return length + (text[length] == '"');
}

/* Comments and trailing commas become spaces, so that every line keeps its number. */
static void blank_extras(char *text)
{
	char *comma = NULL;
	char last = '\0';

	while (*text) {
		const size_t comment = comment_length(text);

		for (size_t i = 0; i < comment; i++)
			text[i] = text[i] == '\n' ? '\n' : ' ';
		if (comment || strchr(" \t\n", *text)) {
			text += MAX(comment, 1);
			continue;
		}
		if (text_starts_with(text, "/*"))
			return;
		if (comma && (*text == '}' || *text == ']'))
			*comma = ' ';
		comma = *text == ',' && last != '{' && last != '[' ? text : NULL;
		last = *text;
		text += *text == '"' ? string_length(text) : 1;
	}
}

int json_parse_relaxed(const char *text, size_t size, cJSON **out, struct error *err)
{
	RELEASE(buf) struct buf plain = { 0 };

	buf_add(&plain, text, size);
	text_normalise(&plain);
	blank_extras(plain.data);
	if (strspn(plain.data, " \t\n") == plain.size)
		buf_add_string(&plain, "{}");
	return json_parse(plain.data, plain.size, out, err);
}

static void print_string(struct buf *out, const char *text)
{
	static const char specials[] = "\"\\\n\r\t";
	static const char letters[] = "\"\\nrt";
	const char *end = text + strlen(text);

	buf_add_char(out, '"');
	while (text < end) {
		uint32_t point = 0;
		const size_t length = utf8_next(text, (size_t)(end - text), &point);
		const char *special = strchr(specials, *text);

		if (special)
			buf_add(out, (char[]){ '\\', letters[special - specials] }, 2);
		else if (length == 0)
			buf_printf(out, "\\u%04x", BYTE_SURROGATES + (uint8_t)*text);
		else if (text_is_control(point))
			buf_printf(out, "\\u%04x", point);
		else
			buf_add(out, text, length);
		text += MAX(length, 1);
	}
	buf_add_char(out, '"');
}

static void print_number(struct buf *out, double number)
{
	const double limit = (double)JSON_EXACT_MAX;

	if (!__builtin_isfinite(number))
		buf_add_string(out, "null");
	else if (number >= -limit && number <= limit && number == (double)(int64_t)number)
		buf_printf(out, "%lld", (long long)number);
	else
		buf_printf(out, "%.15g", number);
}

static void break_line(struct buf *out, bool pretty, int depth)
{
	if (pretty)
		buf_printf(out, "\n%*s", 2 * depth, "");
}

static void print_value(struct buf *out, const cJSON *value, bool pretty, int depth)
{
	const bool is_object = cJSON_IsObject(value);

	if (is_object || cJSON_IsArray(value)) {
		buf_add_char(out, is_object ? '{' : '[');
		for (const cJSON *item = value->child; item; item = item->next) {
			break_line(out, pretty, depth + 1);
			if (is_object) {
				print_string(out, item->string);
				buf_add_string(out, pretty ? ": " : ":");
			}
			print_value(out, item, pretty, depth + 1);
			if (item->next)
				buf_add_char(out, ',');
			else
				break_line(out, pretty, depth);
		}
		buf_add_char(out, is_object ? '}' : ']');
	} else if (cJSON_IsString(value)) {
		print_string(out, value->valuestring);
	} else if (cJSON_IsNumber(value)) {
		print_number(out, value->valuedouble);
	} else if (cJSON_IsRaw(value)) {
		buf_add_string(out, value->valuestring);
	} else if (cJSON_IsBool(value)) {
		buf_add_string(out, cJSON_IsTrue(value) ? "true" : "false");
	} else {
		buf_add_string(out, "null");
	}
}

char *json_print(const cJSON *value, bool pretty)
{
	struct buf out = { 0 };

	print_value(&out, value, pretty, 0);
	return buf_take(&out);
}
