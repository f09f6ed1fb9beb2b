#include "store/util/mem.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void *allocation_checked(void *memory)
{
	if (!memory) {
		fputs("carrel: out of memory\n", stderr);
		abort();
	}
	return memory;
}

void *xmalloc(size_t size)
{
	return allocation_checked(malloc(size ? size : 1));
}

void *xcalloc(size_t count, size_t size)
{
	return allocation_checked(calloc(count ? count : 1, size ? size : 1));
}

void *xreallocarray(void *memory, size_t count, size_t size)
{
	return allocation_checked(reallocarray(memory, count ? count : 1, size ? size : 1));
}

void *xmemdup(const void *memory, size_t size)
{
	void *copy = xmalloc(size);

	return size ? memcpy(copy, memory, size) : copy;
}

char *xstrndup(const char *text, size_t length)
{
	return allocation_checked(strndup(length ? text : "", length));
}

char *xasprintf(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	char *text = xvasprintf(format, arguments);
	va_end(arguments);
	return text;
}

char *xvasprintf(const char *format, va_list arguments)
{
	char *text = NULL;

	return allocation_checked(vasprintf(&text, format, arguments) < 0 ? NULL : text);
}

char *xstrdup(const char *text)
{
	return text ? allocation_checked(strdup(text)) : NULL;
}

void *array_grow(void *items, size_t count, size_t size)
{
	/* The capacity is `count` rounded up to a power of two, so it needs no field of its own. */
	if (!items || (count & (count - 1)) == 0)
		items = xreallocarray(items, count ? 2 * count : 1, size);
	memset((char *)items + count * size, 0, size);
	return items;
}

bool bytes_are_zero(const void *data, size_t size)
{
	const char *bytes = data;

	return size == 0 || (bytes[0] == 0 && memcmp(bytes, bytes + 1, size - 1) == 0);
}
