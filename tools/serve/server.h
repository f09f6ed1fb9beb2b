/* The HTTP server behind signed URLs: libmicrohttpd, with a thread for each connection. */
#pragma once

#include "store/repo.h"

struct server_limits {
	uint64_t upload_size;
	unsigned connections;
	unsigned idle_seconds;
};

struct server;

/* Takes over `listener` on success. The threads inherit the caller's signal mask. */
int server_start(struct repo *repo, int listener, const struct server_limits *limits,
		 struct server **out, struct error *err);
/* Cuts off the transfers under way, which cancels the repo's back end. */
void server_stop(struct server *server);
DEFINE_AUTO(server, server_stop)
