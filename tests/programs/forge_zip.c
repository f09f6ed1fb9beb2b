/*
 * forge_zip dos|utf8|unix [NAME FILE]... > ZIP
 *
 * Writes the zips that zip(1) will not: any bytes as a name, and no modes or times. `dos` is how
 * Explorer writes, `utf8` the same with names marked as UTF-8, and `unix` claims a Unix origin.
 */
#include <stdio.h>
#include <string.h>

#include "store/util/codec.h"
#include "store/util/file.h"

#define DOS_DATE_1980 0x21
#define FLAG_UTF8 0x800
#define VERSION 20
#define MADE_ON_UNIX 0x300

static void put16(struct buf *out, size_t value)
{
	encode_u8(out, (uint8_t)value);
	encode_u8(out, (uint8_t)(value >> 8));
}

static uint32_t crc_of(const struct buf *data)
{
	uint32_t crc = UINT32_MAX;

	for (size_t i = 0; i < data->size; i++) {
		crc ^= (uint8_t)data->data[i];
		for (int bit = 0; bit < 8; bit++)
			crc = crc >> 1 ^ (crc & 1 ? 0xedb88320U : 0);
	}
	return ~crc;
}

/* The fields that a local header and the central directory share. */
static void put_fields(struct buf *out, const char *style, const char *name, const struct buf *data)
{
	put16(out, VERSION);
	put16(out, strcmp(style, "utf8") == 0 ? FLAG_UTF8 : 0);
	encode_u32(out, 0); /* stored, at midnight */
	put16(out, DOS_DATE_1980);
	encode_u32(out, crc_of(data));
	encode_u32(out, (uint32_t)data->size);
	encode_u32(out, (uint32_t)data->size);
	put16(out, strlen(name));
	put16(out, 0);
}

int main(int argc, char **argv)
{
	RELEASE(buf) struct buf zip = { 0 };
	RELEASE(buf) struct buf directory = { 0 };
	struct error err;

	if (argc % 2 != 0) {
		fputs("usage: forge_zip dos|utf8|unix [NAME FILE]...\n", stderr);
		return 2;
	}
	for (int i = 2; i < argc; i += 2) {
		RELEASE(buf) struct buf data = { 0 };

		if (file_read(AT_FDCWD, argv[i + 1], GIB, &data, &err) < 0) {
			fprintf(stderr, "forge_zip: %s\n", err.message);
			return 1;
		}
		buf_add_string(&directory, "PK\1\2");
		put16(&directory, VERSION | (strcmp(argv[1], "unix") == 0 ? MADE_ON_UNIX : 0));
		put_fields(&directory, argv[1], argv[i], &data);
		buf_add(&directory, (char[10]){ 0 }, 10); /* no comment, disk or attributes */
		encode_u32(&directory, (uint32_t)zip.size);
		buf_add_string(&directory, argv[i]);
		buf_add_string(&zip, "PK\3\4");
		put_fields(&zip, argv[1], argv[i], &data);
		buf_add_string(&zip, argv[i]);
		buf_add(&zip, buf_string(&data), data.size);
	}

	const size_t start = zip.size;

	buf_add(&zip, buf_string(&directory), directory.size);
	buf_add_string(&zip, "PK\5\6");
	encode_u32(&zip, 0);
	put16(&zip, (size_t)argc / 2 - 1);
	put16(&zip, (size_t)argc / 2 - 1);
	encode_u32(&zip, (uint32_t)directory.size);
	encode_u32(&zip, (uint32_t)start);
	put16(&zip, 0);
	return fd_write(STDOUT_FILENO, zip.data, zip.size) < 0;
}
