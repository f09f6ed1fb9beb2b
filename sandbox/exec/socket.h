/* Unix stream sockets, named by directory and name so that a long path is no obstacle. */
#pragma once

#include "store/util/error.h"

/* Anyone who can reach the socket may connect: its directories are what guards it. */
int socket_listen(const char *dir, const char *name, int *out, struct error *err);
int socket_connect(const char *dir, const char *name, int *out, struct error *err);

/* One descriptor, carried by one byte. */
int socket_send_fd(int socket, int fd, struct error *err);
int socket_receive_fd(int socket, int *out, struct error *err);
