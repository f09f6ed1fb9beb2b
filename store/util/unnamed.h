/* Scratch files without a name, which leave nothing behind however the process ends. */
#pragma once

#include "store/util/error.h"

/* Opens an empty one on the filesystem of `dir`, to read and write. Never ERROR_NOT_FOUND. */
int file_open_unnamed(const char *dir, int *out_fd, struct error *err);
