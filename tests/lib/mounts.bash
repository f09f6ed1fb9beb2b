# Finding and ending what a test left mounted or running. Needs no bats.

# mounts_under DIR: each mount point at or under DIR, the last mounted first, ended by a NUL.
mounts_under() {
	local target
	tac /proc/self/mountinfo | while read -r _ _ _ _ target _; do
		# The kernel writes \040; printf wants \0040.
		printf -v target %b "${target//\\/\\0}"
		if [[ $target == "$1" || $target == "$1"/* ]]; then
			printf '%s\0' "$target"
		fi
	done
}

# unmount_under DIR: also mounts that are busy, or whose daemon is dead.
unmount_under() {
	local targets target
	mapfile -d '' targets < <(mounts_under "$1")
	for target in "${targets[@]}"; do
		if ((EUID == 0)); then
			# Forcing cuts the connection, which frees the daemon from whoever holds the mount.
			timeout 10 umount -ci "$target" || timeout 10 umount -cifl "$target" || true
		else
			timeout 10 fusermount3 -u "$target" || timeout 10 fusermount3 -uz "$target" || true
		fi 2>/dev/null
	done
}

# daemons_under DIR: the ids of the carrelfs processes whose home is under DIR.
daemons_under() {
	local pid
	for pid in $(pgrep -x carrelfs); do
		if grep -qzsF "CARREL_HOME=$1/" "/proc/$pid/environ"; then
			echo "$pid"
		fi
	done
}

# end_daemons_under DIR: waits for them to save and leave, and kills those that do not.
end_daemons_under() {
	local pids deadline=$((SECONDS + 10))
	while mapfile -t pids < <(daemons_under "$1") && ((${#pids[@]})); do
		if ((SECONDS > deadline + 10)); then
			echo "carrelfs ${pids[*]} cannot be killed" >&2
			return 1
		elif ((SECONDS > deadline)); then
			kill -KILL "${pids[@]}" 2>/dev/null || true
		fi
		sleep 0.05
	done
}
