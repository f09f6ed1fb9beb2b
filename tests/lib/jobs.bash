# Real work for a filesystem, with results that do not depend on where or when it is done.

# copy_sources DIR: what Carrel is built from.
copy_sources() {
	mkdir -p "$1"
	cp -R "${BASH_SOURCE[0]%/*}"/../../{Makefile,store,fs,sandbox,tools} "$1"
	install -D -m 644 "${BASH_SOURCE[0]%/*}/../tests.mk" "$1/tests/tests.mk"
}

# make, free of the flags of any make that started the tests.
plain_make() {
	env -u MAKEFLAGS -u MAKELEVEL -u MFLAGS -u BUILD -u LDFLAGS -u CPPFLAGS -u CC \
		make -s -j"$(nproc)" CFLAGS=-O0 "$@"
}

# git, free of the user's settings and the clock.
plain_git() {
	GIT_CONFIG_GLOBAL=/dev/null GIT_CONFIG_NOSYSTEM=1 \
		GIT_AUTHOR_DATE='1700000000 +0000' GIT_COMMITTER_DATE='1700000000 +0000' \
		git -c user.name=test -c user.email=test@example.invalid -c init.defaultBranch=main \
		-c gc.auto=0 "$@"
}

# noise BYTES: incompressible bytes, always the same.
noise() {
	head -c "$1" /dev/zero | openssl enc -aes-128-ctr -K "$(printf '%032d' 0)" -iv "$(printf '%032d' 0)"
}
