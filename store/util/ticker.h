/* A function that a background thread calls at intervals, for as long as it asks for more. */
#pragma once

#include "store/util/mem.h"

struct ticker;

/* Returns whether to be called again. */
typedef bool tick_fn(void *context);

/* Starts no thread. */
struct ticker *ticker_new(int64_t interval_ms, tick_fn *tick, void *context);
/* Makes sure that another tick follows. Thread-safe and cheap. */
void ticker_start(struct ticker *ticker);
/* Waits for a tick that is running, but not for the next. */
void ticker_free(struct ticker *ticker);
DEFINE_AUTO(ticker, ticker_free)
