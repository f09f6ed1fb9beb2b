/* The socket on which `carrel serve` listens. */
#pragma once

#include "store/util/error.h"

/*
 * `address` is HOST:PORT or [HOST]:PORT, or a port alone for loopback; port 0 is any free one.
 * `out_url` is where a client on this host reaches it, and the caller frees it.
 */
int listener_open(const char *address, int *out_fd, char **out_url, struct error *err);
