#include "store/util/ticker.h"

#include "store/util/clock.h"
#include "store/util/pool.h"

#define NS_PER_MS INT64_C(1000000)
#define NS_PER_SECOND (NS_PER_MS * SECOND_MS)

struct ticker {
	pthread_mutex_t lock;
	pthread_cond_t closed;
	struct pool *thread;
	int64_t interval_ms;
	tick_fn *tick;
	void *context;
	bool running;
	bool wanted;
	bool closing;
};

struct ticker *ticker_new(int64_t interval_ms, tick_fn *tick, void *context)
{
	struct ticker *ticker = xcalloc(1, sizeof(*ticker));
	pthread_condattr_t attributes;

	pthread_mutex_init(&ticker->lock, NULL);
	pthread_condattr_init(&attributes);
	pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
	pthread_cond_init(&ticker->closed, &attributes);
	pthread_condattr_destroy(&attributes);
	ticker->thread = pool_new(1);
	ticker->interval_ms = MIN(MAX(interval_ms, 1), DAY_MS);
	ticker->tick = tick;
	ticker->context = context;
	return ticker;
}

/* False if there is to be no further tick. */
static bool await_tick(struct ticker *ticker, bool again)
{
	const int64_t due_ns = clock_monotonic_ns() + ticker->interval_ms * NS_PER_MS;
	const struct timespec due = { due_ns / NS_PER_SECOND, due_ns % NS_PER_SECOND };
	LOCK_SCOPE(&ticker->lock);

	ticker->running = again || ticker->wanted;
	while (ticker->running && !ticker->closing)
		if (pthread_cond_timedwait(&ticker->closed, &ticker->lock, &due) == ETIMEDOUT)
			break;
	ticker->wanted = false;
	return ticker->running && !ticker->closing;
}

static void run(void *argument)
{
	struct ticker *ticker = argument;

	for (bool again = true; await_tick(ticker, again);)
		again = ticker->tick(ticker->context);
}

void ticker_start(struct ticker *ticker)
{
	LOCK_SCOPE(&ticker->lock);

	ticker->wanted = true;
	if (!ticker->running && !ticker->closing) {
		ticker->running = true;
		pool_submit(ticker->thread, run, ticker);
	}
}

void ticker_free(struct ticker *ticker)
{
	if (!ticker)
		return;
	pthread_mutex_lock(&ticker->lock);
	ticker->closing = true;
	pthread_cond_signal(&ticker->closed);
	pthread_mutex_unlock(&ticker->lock);
	pool_free(ticker->thread);
	pthread_cond_destroy(&ticker->closed);
	pthread_mutex_destroy(&ticker->lock);
	free(ticker);
}
