# For tests of a mounted tree: the session "demo", mounted at ws. Load it after common.

MOUNT_OPTIONS=()

# Call it before the first mount.
admit_other_users() {
	need_root
	MOUNT_OPTIONS=(--allow-other)
}

# workspace [OPTION...]: creates the session with those options, and mounts it.
workspace() {
	carrel session create demo "$@"
	carrel mount demo ws "${MOUNT_OPTIONS[@]}"
}

# Mounts the session again as another host would: from the store alone, with nothing fetched.
move_host() {
	carrel unmount ws
	fresh_home
	carrel mount demo ws "${MOUNT_OPTIONS[@]}"
}

# refused MESSAGE COMMAND...: the command fails, and prints the message.
refused() {
	local message=$1 printed
	shift
	if printed=$(LC_ALL=C "$@" 2>&1); then
		fail "expected '$message' from: $*"
	else
		assert_contains "$printed" "$message"
	fi
}

# inventory DIR: every name with all that a checkpoint keeps of it, but for content.
inventory() (
	cd "$1" || exit
	find . -mindepth 1 \( -type d -printf '%p/ %m %U:%G %T@\0' \) \
		-o -printf '%p %y %m %U:%G %T@ %s bytes, %n links %l\0' | LC_ALL=C sort -z | tr '\0' '\n'
)

# same_trees EXPECTED ACTUAL
same_trees() {
	diff -a <(inventory "$1") <(inventory "$2")
	diff -r --no-dereference "$1" "$2"
}

# within LOW HIGH NUMBER
within() {
	(($1 <= $3 && $3 <= $2)) || fail "$3 is not from $1 to $2"
}

# df_figure FIELD: that column of df for modules/, with sizes in bytes.
df_figure() {
	df --block-size=1 --output="$1" ws/modules | tail -n 1 | tr -d ' '
}

# disk_usage PATH: in bytes.
disk_usage() {
	du --summarize --block-size=1 "$1" | cut -f 1
}
