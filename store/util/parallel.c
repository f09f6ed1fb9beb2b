#include "store/util/parallel.h"

#include <stdatomic.h>

#include "store/util/pool.h"

struct loop {
	size_t count;
	parallel_fn *run;
	void *context;
	atomic_size_t next;
	atomic_int result;
	struct error *error; /* written by whoever sets the result */
};

static void run_rounds(void *argument)
{
	struct loop *loop = argument;
	struct error err;

	for (size_t number; loop->result == 0 && (number = loop->next++) < loop->count;) {
		const int result = loop->run(loop->context, number, &err);
		int none = 0;

		if (result < 0 && atomic_compare_exchange_strong(&loop->result, &none, result))
			*loop->error = err;
	}
}

int parallel_for(size_t count, unsigned threads, parallel_fn *run, void *context, struct error *err)
{
	struct loop loop = { .count = count, .run = run, .context = context, .error = err };
	struct pool *pool = pool_new(threads);

	for (size_t i = 1; i < MIN(count, threads); i++)
		pool_submit(pool, run_rounds, &loop);
	run_rounds(&loop);
	pool_free(pool);
	return loop.result;
}
