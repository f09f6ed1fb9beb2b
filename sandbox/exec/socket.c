#include "sandbox/exec/socket.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

static int open_socket(const char *dir, const char *name, bool listens, int *out, struct error *err)
{
	AUTO_CLOSE const int parent = open(dir, O_PATH | O_DIRECTORY | O_CLOEXEC);
	AUTO_CLOSE int fd = parent < 0 ? -1 : socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	const struct sockaddr *generic = (const struct sockaddr *)&address;
	bool done = fd >= 0;

	if (done) {
		(void)snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d/%s",
			       parent, name);
		done = listens ? bind(fd, generic, sizeof(address)) == 0 &&
					 fchmodat(parent, name, DEFFILEMODE, 0) == 0 &&
					 listen(fd, SOMAXCONN) == 0
			       : connect(fd, generic, sizeof(address)) == 0;
	}
	if (!done)
		return error_errno(err, errno, "cannot %s %s/%s",
				   listens ? "listen on" : "connect to", dir, name);
	*out = TAKE_FD(fd);
	return 0;
}

int socket_listen(const char *dir, const char *name, int *out, struct error *err)
{
	return open_socket(dir, name, true, out, err);
}

int socket_connect(const char *dir, const char *name, int *out, struct error *err)
{
	return open_socket(dir, name, false, out, err);
}

struct carrier {
	char byte;
	struct iovec data;
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
	struct msghdr message;
};

static void carrier_init(struct carrier *carrier)
{
	*carrier = (struct carrier){
		.data = { .iov_base = &carrier->byte, .iov_len = 1 },
		.message = { .msg_iov = &carrier->data,
			     .msg_iovlen = 1,
			     .msg_control = carrier->control,
			     .msg_controllen = sizeof(carrier->control) },
	};
}

int socket_send_fd(int socket, int fd, struct error *err)
{
	const struct cmsghdr header = { .cmsg_len = CMSG_LEN(sizeof(fd)),
					.cmsg_level = SOL_SOCKET,
					.cmsg_type = SCM_RIGHTS };
	struct carrier carrier;

	carrier_init(&carrier);
	memcpy(carrier.control, &header, sizeof(header));
	memcpy(carrier.control + CMSG_LEN(0), &fd, sizeof(fd));
	if (sendmsg(socket, &carrier.message, MSG_NOSIGNAL) < 0)
		return error_errno(err, errno, "cannot pass a descriptor");
	return 0;
}

int socket_receive_fd(int socket, int *out, struct error *err)
{
	struct carrier carrier;
	const struct cmsghdr *header;

	carrier_init(&carrier);
	if (recvmsg(socket, &carrier.message, MSG_CMSG_CLOEXEC) < 0)
		return error_errno(err, errno, "cannot receive a descriptor");
	header = CMSG_FIRSTHDR(&carrier.message);
	if (!header || header->cmsg_type != SCM_RIGHTS ||
	    header->cmsg_len != CMSG_LEN(sizeof(*out)))
		return error_set(err, ERROR_FAILED, "no descriptor was passed");
	memcpy(out, CMSG_DATA(header), sizeof(*out));
	return 0;
}
