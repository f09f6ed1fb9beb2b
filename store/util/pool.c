#include "store/util/pool.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/queue.h>

struct job {
	void (*run)(void *argument);
	void *argument;
	STAILQ_ENTRY(job) link;
};

struct pool {
	pthread_mutex_t lock;
	pthread_cond_t work;
	pthread_cond_t drained;
	STAILQ_HEAD(, job) queue;
	size_t unfinished; /* queued or running */
	bool closing;
	unsigned max_threads;
	unsigned thread_count;
	pthread_t *threads;
};

struct pool *pool_new(unsigned max_threads)
{
	struct pool *pool = xcalloc(1, sizeof(*pool));

	pthread_mutex_init(&pool->lock, NULL);
	pthread_cond_init(&pool->work, NULL);
	pthread_cond_init(&pool->drained, NULL);
	STAILQ_INIT(&pool->queue);
	pool->max_threads = MAX(max_threads, 1);
	pool->threads = xcalloc(pool->max_threads, sizeof(*pool->threads));
	return pool;
}

/* NULL when the pool closes. */
static struct job *take_job(struct pool *pool)
{
	LOCK_SCOPE(&pool->lock);

	while (STAILQ_EMPTY(&pool->queue) && !pool->closing)
		pthread_cond_wait(&pool->work, &pool->lock);

	struct job *job = STAILQ_FIRST(&pool->queue);

	if (job)
		STAILQ_REMOVE_HEAD(&pool->queue, link);
	return job;
}

static void *serve(void *argument)
{
	struct pool *pool = argument;

	for (struct job *job; (job = take_job(pool));) {
		job->run(job->argument);
		free(job);

		LOCK_SCOPE(&pool->lock);
		if (--pool->unfinished == 0)
			pthread_cond_broadcast(&pool->drained);
	}
	return NULL;
}

static void start_thread(struct pool *pool)
{
	sigset_t all;
	sigset_t before;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);

	const int failure = pthread_create(&pool->threads[pool->thread_count], NULL, serve, pool);

	pthread_sigmask(SIG_SETMASK, &before, NULL);
	if (!failure) {
		pool->thread_count++;
	} else if (pool->thread_count == 0) {
		/* Fewer threads only take longer; with none, the submitter would wait for ever. */
		fprintf(stderr, "carrel: cannot start a thread: %s\n", strerror(failure));
		abort();
	}
}

void pool_submit(struct pool *pool, void (*run)(void *argument), void *argument)
{
	struct job *job = xmalloc(sizeof(*job));

	*job = (struct job){ .run = run, .argument = argument };

	LOCK_SCOPE(&pool->lock);
	STAILQ_INSERT_TAIL(&pool->queue, job, link);
	if (++pool->unfinished > pool->thread_count && pool->thread_count < pool->max_threads)
		start_thread(pool);
	pthread_cond_signal(&pool->work);
}

void pool_drain(struct pool *pool)
{
	LOCK_SCOPE(&pool->lock);

	while (pool->unfinished)
		pthread_cond_wait(&pool->drained, &pool->lock);
}

void pool_free(struct pool *pool)
{
	if (!pool)
		return;
	pool_drain(pool);
	pthread_mutex_lock(&pool->lock);
	pool->closing = true;
	pthread_cond_broadcast(&pool->work);
	pthread_mutex_unlock(&pool->lock);
	for (unsigned i = 0; i < pool->thread_count; i++)
		pthread_join(pool->threads[i], NULL);
	pthread_cond_destroy(&pool->drained);
	pthread_cond_destroy(&pool->work);
	pthread_mutex_destroy(&pool->lock);
	free(pool->threads);
	free(pool);
}
