#include "sandbox/exec/frame.h"

#include <poll.h>
#include <string.h>
#include <sys/socket.h>

#include "store/util/codec.h"

#define HEADER_SIZE 5

void frame_release(struct frame *frame)
{
	buf_release(&frame->payload);
	frame->type = 0;
}

/* After a failed transfer: whether to try again. Waits if the descriptor does not. */
static bool may_retry(int fd, short events)
{
	struct pollfd ready = { .fd = fd, .events = events };

	return errno == EINTR || (errno == EAGAIN && (poll(&ready, 1, -1) > 0 || errno == EINTR));
}

static int read_exactly(int fd, char *data, size_t size, struct error *err)
{
	while (size > 0) {
		const ssize_t got = read(fd, data, size);

		if (got == 0 || (got < 0 && errno == ECONNRESET))
			return 0;
		if (got < 0 && !may_retry(fd, POLLIN))
			return error_errno(err, errno, "cannot read a message");
		if (got > 0) {
			data += got;
			size -= (size_t)got;
		}
	}
	return 1;
}

int frame_read(int fd, struct frame *frame, struct error *err)
{
	char header[HEADER_SIZE];
	struct decoder in = { .next = (const uint8_t *)header, .left = sizeof(header) };
	const int result = read_exactly(fd, header, sizeof(header), err);
	uint32_t size;

	if (result <= 0)
		return result;
	frame->type = decode_u8(&in);
	size = decode_u32(&in);
	if (size > FRAME_SIZE_MAX)
		return error_set(err, ERROR_BAD_FORMAT, "a message of %u bytes is too large", size);
	buf_resize(&frame->payload, 0);
	buf_reserve(&frame->payload, size + 1);
	buf_resize(&frame->payload, size);
	return read_exactly(fd, frame->payload.data, size, err);
}

int frame_read_json(int fd, enum frame_type type, cJSON **out, struct error *err)
{
	RELEASE(frame) struct frame frame = { 0 };
	AUTO(cJSON) cJSON *value = NULL;
	const int result = frame_read(fd, &frame, err);

	TRY(result);
	if (result == 0)
		return error_set(err, ERROR_SANDBOX, "the connection was closed");
	if (frame.type != type)
		return error_set(err, ERROR_BAD_FORMAT, "unexpected message of type %u",
				 frame.type);
	TRY(json_parse(frame.payload.data, frame.payload.size, &value, err));
	TRY(json_take_error(value, err));
	*out = TAKE(value);
	return 0;
}

void frame_encode(struct buf *out, enum frame_type type, const void *data, size_t size)
{
	encode_u8(out, (uint8_t)type);
	encode_u32(out, (uint32_t)size);
	if (size > 0)
		buf_add(out, data, size);
}

void frame_encode_json(struct buf *out, enum frame_type type, const cJSON *value)
{
	AUTO_FREE char *text = json_print(value, false);

	frame_encode(out, type, text, strlen(text));
}

int frame_send(int fd, const struct buf *encoded)
{
	for (size_t done = 0; done < encoded->size;) {
		ssize_t sent = send(fd, encoded->data + done, encoded->size - done, MSG_NOSIGNAL);

		if (sent < 0 && errno == ENOTSOCK)
			sent = write(fd, encoded->data + done, encoded->size - done);
		if (sent < 0 && !may_retry(fd, POLLOUT))
			return -errno;
		if (sent > 0)
			done += (size_t)sent;
	}
	return 0;
}

int frame_write(int fd, enum frame_type type, const void *data, size_t size)
{
	RELEASE(buf) struct buf encoded = { 0 };

	if (size > FRAME_SIZE_MAX)
		return -E2BIG;
	frame_encode(&encoded, type, data, size);
	return frame_send(fd, &encoded);
}

int frame_write_json(int fd, enum frame_type type, const cJSON *value)
{
	AUTO_FREE char *text = json_print(value, false);

	return frame_write(fd, type, text, strlen(text));
}
