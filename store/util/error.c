#include "store/util/error.h"

#include <stdio.h>
#include <string.h>

static const struct {
	const char *name;
	int errnum;
} codes[] = {
#define X(constant, name, errnum) [constant] = { name, errnum },
	ERROR_CODES(X)
#undef X
};

/* A message that is too long loses its middle: the cause comes last, after any long name. */
static void set_message(struct error *err, const char *text)
{
	const size_t length = strlen(text);
	const int half = (int)(sizeof(err->message) - sizeof("...")) / 2;

	if (length < sizeof(err->message))
		memcpy(err->message, text, length + 1);
	else
		snprintf(err->message, sizeof(err->message), "%.*s...%.*s", half, text, half,
			 text + length - half);
}

static enum error_code code_of_errno(int errnum)
{
	switch (errnum) {
	case ENOENT:
		return ERROR_NOT_FOUND;
	case EEXIST:
		return ERROR_EXISTS;
	case EACCES:
	case EPERM:
	case EROFS:
		return ERROR_PERMISSION;
	case EBUSY:
		return ERROR_BUSY;
	case E2BIG:
	case EFBIG:
		return ERROR_LIMIT;
	case ENOSPC:
	case EDQUOT:
		return ERROR_NO_SPACE;
	case ETIMEDOUT:
		return ERROR_TIMED_OUT;
	case EINTR:
		return ERROR_INTERRUPTED;
	case EOPNOTSUPP:
	case ENOSYS:
		return ERROR_UNSUPPORTED;
	default:
		return ERROR_FAILED;
	}
}

int error_format(struct error *err, enum error_code code, const char *format, ...)
{
	va_list arguments;

	/* Formatted aside, since an argument may be the message that is being replaced. */
	va_start(arguments, format);
	AUTO_FREE char *text = xvasprintf(format, arguments);
	va_end(arguments);
	set_message(err, text);
	err->code = code;
	return -codes[code].errnum;
}

int error_format_errno(struct error *err, int errnum, const char *format, ...)
{
	const int cause = errnum ? abs(errnum) : EIO;
	char room[128];
	va_list arguments;

	va_start(arguments, format);
	AUTO_FREE char *text = xvasprintf(format, arguments);
	va_end(arguments);
	error_format(err, code_of_errno(cause), "%s: %s", text,
		     strerror_r(cause, room, sizeof(room)));
	return -cause;
}

int error_format_context(struct error *err, int result, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	AUTO_FREE char *context = xvasprintf(format, arguments);
	va_end(arguments);
	error_format(err, err->code, "%s: %s", context, err->message);
	return result;
}

const char *error_code_name(enum error_code code)
{
	return codes[(size_t)code < ARRAY_SIZE(codes) ? code : ERROR_FAILED].name;
}

enum error_code error_code_parse(const char *name)
{
	for (size_t i = 0; name && i < ARRAY_SIZE(codes); i++)
		if (strcmp(name, codes[i].name) == 0)
			return (enum error_code)i;
	return ERROR_FAILED;
}
