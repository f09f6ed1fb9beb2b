# For the tests of mounts and their daemons.

# mount_demo [FLAG]...: session demo on ws, with a small reference `sdk`.
mount_demo() {
	mkdir -p source/lib
	echo 'int main(void);' >source/lib/main.h
	carrel snapshot create sdk source >/dev/null 2>&1
	carrel session create demo --reference sdk 2>/dev/null
	carrel mount demo ws "$@" 2>/dev/null
}

# mount_field FIELD [DIR]
mount_field() {
	carrel status --json "${2:-ws}" | jq -r ".$1"
}

is_gone() {
	[[ ! -d /proc/$1 ]] || grep -qs '^State:.*Z' "/proc/$1/status"
}

# kill_daemon [DIR]: the supervisor and the worker, as an out-of-memory kill of a cgroup does.
kill_daemon() {
	local supervisor worker
	supervisor=$(mount_field supervisor_pid "$@")
	worker=$(mount_field worker_pid "$@")
	kill -KILL "$supervisor" "$worker"
	wait_for is_gone "$supervisor"
	wait_for is_gone "$worker"
}

# in_store PATH: the file under modules/ as another host sees it.
in_store() {
	CARREL_HOME=$TEST_DIR/home.elsewhere carrel export demo - --format tar.gz 2>/dev/null | tar -xzO "$1"
}

# is_in_store PATH CONTENT
is_in_store() {
	[[ $(in_store "$1" 2>/dev/null) == "$2" ]]
}

# after_reboot COMMAND...: runs it with another boot id. Needs root.
after_reboot() {
	echo 00000000-0000-0000-0000-000000000001 >"$TEST_DIR/boot_id"
	# shellcheck disable=SC2016
	unshare --mount sh -ec 'mount --bind "$TEST_DIR/boot_id" /proc/sys/kernel/random/boot_id; "$@"' sh "$@"
}
