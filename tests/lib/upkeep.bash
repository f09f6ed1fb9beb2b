# For tests of gc, fsck and the cache.

# make_tree DIR: enough files for an index, and DIR/secret, which is stored as it is.
make_tree() {
	local i
	mkdir -p "$1"/{a,b}
	for ((i = 0; i < 300; i++)); do
		echo "file $i" >"$1/a/$i"
	done
	head -c 600000 /dev/urandom >"$1/b/large"
	make_marked_file "$1/secret" SECRET-MARK
}

# make_marked_file PATH MARK: random bytes, which are not compressed, around MARK.
make_marked_file() {
	{ head -c 20000 /dev/urandom && printf %s "$2" && head -c 20000 /dev/urandom; } >"$1"
}

# holds MARK DIR
holds() {
	grep -rqaF "$1" "$2"
}

# spoil MARK DIR: changes a byte of MARK in every file under DIR.
spoil() {
	local file offset
	holds "$1" "$2" || fail "$2 does not hold $1" || return
	while read -r file; do
		offset=$(grep -obaF "$1" "$file" | head -n 1 | cut -d : -f 1)
		printf '#' | dd of="$file" bs=1 seek="$offset" conv=notrunc status=none
	done < <(grep -rlaF "$1" "$2")
}

# assert_readable NAME: a host with nothing cached gets all of it, and finds the store whole.
assert_readable() {
	(
		fresh_home
		carrel cache warm "$1" --json >/dev/null && carrel fsck
	)
}

store_keys() {
	(cd "$CARREL_STORE" && find "$@" -type f 2>/dev/null | sort)
}
