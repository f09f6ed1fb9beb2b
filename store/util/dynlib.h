/*
 * Libraries that are loaded on first use. libcurl, libarchive, libgit2 and libmicrohttpd bring in
 * dozens of others, and most commands need none of them.
 *
 *	#define CURL_FUNCTIONS(X) X(curl_easy_init) X(curl_easy_perform)
 *	DYNLIB_DEFINE(libcurl, CURL_FUNCTIONS)
 *
 * declares `struct libcurl`, with one typed pointer for each function, and
 * `int libcurl_load(struct libcurl *out, const char *soname, struct error *err)`. The build gives
 * the sonames as SONAME_CURL and so on. A library stays loaded.
 */
#pragma once

#include "store/util/error.h"

/* Stores the address of each of `names` in `table`. ERROR_UNSUPPORTED if anything is missing. */
int dynlib_load(const char *soname, const char *const *names, size_t count, void *table,
		struct error *err);

#define DYNLIB_MEMBER(function) __typeof__(function) *function;
#define DYNLIB_NAME(function) #function,
#define DYNLIB_DEFINE(type, FUNCTIONS)                                                         \
	struct type {                                                                          \
		FUNCTIONS(DYNLIB_MEMBER)                                                       \
	};                                                                                     \
	static inline int type##_load(struct type *out, const char *soname, struct error *err) \
	{                                                                                      \
		static const char *const names[] = { FUNCTIONS(DYNLIB_NAME) };                 \
		return dynlib_load(soname, names, ARRAY_SIZE(names), out, err);                \
	}
