/* usage: await_datagram PATH. Prints the first message to a socket like systemd's NOTIFY_SOCKET. */
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "store/util/text.h"

int main(int argc, char **argv)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	AUTO_CLOSE const int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	char message[4096] = "";

	if (argc != 2 || !text_copy(address.sun_path, sizeof(address.sun_path), argv[1]) ||
	    bind(fd, (const struct sockaddr *)&address, sizeof(address)) < 0 ||
	    recv(fd, message, sizeof(message) - 1, 0) < 0) {
		perror("await_datagram");
		return EXIT_FAILURE;
	}
	return puts(message) < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
