/*
 * Allocation and clean-up attributes.
 *
 * The allocators abort when memory runs out, so callers bound every size that comes from outside.
 * Throughout the source, `new` and `open` pair with `free` and `close`, which accept NULL;
 * `release` empties a caller's struct and leaves it zeroed. Clean-up functions keep errno.
 */
#pragma once

#include <errno.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define PRINTF_LIKE(format_at, arguments_at) \
	__attribute__((format(printf, format_at, arguments_at)))
#define KIB ((uint64_t)1 << 10)
#define MIB ((uint64_t)1 << 20)
#define GIB ((uint64_t)1 << 30)

/* Passes on what another allocator returned, and aborts if that is NULL. */
__attribute__((returns_nonnull)) void *allocation_checked(void *memory);
__attribute__((returns_nonnull)) void *xmalloc(size_t size);
__attribute__((returns_nonnull)) void *xcalloc(size_t count, size_t size);
__attribute__((returns_nonnull)) void *xreallocarray(void *memory, size_t count, size_t size);
__attribute__((returns_nonnull)) void *xmemdup(const void *memory, size_t size);
__attribute__((returns_nonnull)) char *xstrndup(const char *text, size_t length);
__attribute__((returns_nonnull)) PRINTF_LIKE(1, 2) char *xasprintf(const char *format, ...);
__attribute__((returns_nonnull))
PRINTF_LIKE(1, 0) char *xvasprintf(const char *format, va_list arguments);
/* NULL for NULL. */
char *xstrdup(const char *text);

/* Whether every one of the bytes is 0; true for none. */
bool bytes_are_zero(const void *data, size_t size);

/* Returns `items` with room for element `count`, which is zeroed. Capacity doubles unseen. */
__attribute__((returns_nonnull)) void *array_grow(void *items, size_t count, size_t size);

/* Appends a zeroed element to an array that only ever grew this way, and yields its address. */
#define ARRAY_PUSH(items, count) \
	((items) = array_grow((items), (count), sizeof(*(items))), &(items)[(count)++])

/* Moves ownership out of a variable that has a clean-up attribute. */
#define TAKE(pointer)                                  \
	({                                             \
		__typeof__(pointer) taken = (pointer); \
		(pointer) = NULL;                      \
		taken;                                 \
	})
#define TAKE_FD(fd)               \
	({                        \
		int taken = (fd); \
		(fd) = -1;        \
		taken;            \
	})

/* After DEFINE_AUTO(thing, thing_free), `AUTO(thing) struct thing *x = NULL;` frees itself. */
#define DEFINE_AUTO(type, free_function)                       \
	static inline void type##_cleanup(struct type **value) \
	{                                                      \
		const int saved = errno;                       \
		free_function(*value);                         \
		errno = saved;                                 \
	}
#define AUTO(type) __attribute__((cleanup(type##_cleanup)))
/* `RELEASE(buf) struct buf text = { 0 };` calls buf_release. */
#define RELEASE(type) __attribute__((cleanup(type##_release)))
#define AUTO_FREE __attribute__((cleanup(memory_cleanup)))
#define AUTO_CLOSE __attribute__((cleanup(fd_cleanup)))
/* Holds a mutex until the end of the block. */
#define LOCK_SCOPE(mutex)                                                             \
	__attribute__((cleanup(mutex_cleanup), unused)) pthread_mutex_t *scope_lock = \
		mutex_take(mutex)

static inline void memory_cleanup(void *pointer)
{
	free(*(void **)pointer);
}

static inline void fd_cleanup(const int *fd)
{
	const int saved = errno;

	if (*fd >= 0)
		close(*fd);
	errno = saved;
}

static inline pthread_mutex_t *mutex_take(pthread_mutex_t *mutex)
{
	pthread_mutex_lock(mutex);
	return mutex;
}

static inline void mutex_cleanup(pthread_mutex_t **mutex)
{
	pthread_mutex_unlock(*mutex);
}
