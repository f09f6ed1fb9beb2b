/*
 * The diagnostic log: lines with a time, a level and a process id, in a file of bounded size that
 * processes may share. Thread-safe. A NULL log takes nothing, and a failed write is dropped.
 */
#pragma once

#include "store/util/mem.h"

enum log_level {
	LOG_LEVEL_ERROR,
	LOG_LEVEL_WARNING,
	LOG_LEVEL_INFO,
	LOG_LEVEL_DEBUG,
};

const char *log_level_name(enum log_level level);

struct log;

/* The file is opened at the first line. When it passes `limit` bytes it moves to PATH.1. */
struct log *log_new(const char *path, enum log_level level, uint64_t limit);
void log_free(struct log *log);
PRINTF_LIKE(3, 4) void log_write(struct log *log, enum log_level level, const char *format, ...);

#define log_error(log, ...) log_write((log), LOG_LEVEL_ERROR, __VA_ARGS__)
#define log_warning(log, ...) log_write((log), LOG_LEVEL_WARNING, __VA_ARGS__)
#define log_info(log, ...) log_write((log), LOG_LEVEL_INFO, __VA_ARGS__)
#define log_debug(log, ...) log_write((log), LOG_LEVEL_DEBUG, __VA_ARGS__)
