/* A loop whose rounds run side by side, because each waits for the store. */
#pragma once

#include "store/util/error.h"

/* Threads for small requests. */
#define PARALLEL_REQUESTS 16

typedef int parallel_fn(void *context, size_t number, struct error *err);

/* Runs rounds 0 to count - 1. After the first failure, which is the result, no more are started. */
int parallel_for(size_t count, unsigned threads, parallel_fn *run, void *context,
		 struct error *err);
