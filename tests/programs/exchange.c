/* Swaps two names in one step, which mv cannot yet do everywhere. */
#include <fcntl.h>
#include <stdio.h>

int main(int argc, char **argv)
{
	if (argc != 3) {
		fprintf(stderr, "usage: %s PATH PATH\n", argv[0]);
		return 2;
	}
	if (renameat2(AT_FDCWD, argv[1], AT_FDCWD, argv[2], RENAME_EXCHANGE) == 0)
		return 0;
	perror(argv[1]);
	return 1;
}
