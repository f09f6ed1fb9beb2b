# Every changing system call against every read-only place. The calls are in
# tests/programs/readonly_calls.c.

load ../lib/common
load ../lib/workspace

# Makes the session "demo", with something of every kind in it, and mounts it with those options.
furnish() {
	mkdir -p sdk/{dir,empty} seed/{dir,empty}
	echo text | tee {sdk,seed}/{file,dir/file,program} notes.txt >/dev/null
	chmod +x sdk/program
	carrel snapshot create sdk sdk
	carrel session create demo --reference sdk --modules seed --symlinks contained
	carrel attachment add demo notes.txt
	carrel mount demo ws "$@"
}

# withstands DIR COMMAND...: COMMAND, given every place in DIR but for ws/modules, changes none.
withstands() {
	local dir=$1 places
	shift
	mapfile -t places < <(find "$dir" -path ws/modules -prune -o -print)
	within 13 30 ${#places[@]}
	describe "$dir" >before
	"$@" "${places[@]}"
	describe "$dir" | diff before -
}

describe() {
	find "$1" -path ws/modules -prune -o -printf '%p %M %U:%G %n %s %T@ %C@\n' \
		-type f -exec sha256sum {} \;
}

@test "the trial of the calls fails on a writable directory" {
	mkdir own open && echo text >open/file
	run -1 readonly_calls owner own open/file open
	assert_output --partial "open/file: try_mapped_store(path, O_RDWR): succeeded"
	assert_output --partial "open: rename(path, beside): succeeded"
}

@test "root changes nothing outside modules/" {
	need_root
	furnish
	withstands ws readonly_calls owner ws/modules
}

@test "root changes nothing outside modules/ during a turn" {
	need_root
	furnish
	carrel turn begin demo
	withstands ws readonly_calls owner ws/modules
}

@test "the ordinary user who mounted it changes nothing outside modules/" {
	as_ordinary_user "$(declare -f furnish withstands describe within fail)
		furnish
		withstands ws readonly_calls owner ws/modules
		carrel unmount ws"
}

@test "another user changes nothing outside modules/" {
	need_root
	furnish --allow-other
	mkdir -m 777 ws/modules/theirs
	cp "$(type -P readonly_calls)" .
	withstands ws setpriv --reuid 1001 --regid 1001 --clear-groups \
		./readonly_calls stranger ws/modules/theirs
}

@test "nothing changes through a --read-only or an --at mount" {
	furnish
	carrel mount demo watch --read-only
	carrel mount demo past --at 0
	mkdir own
	withstands watch readonly_calls owner own
	withstands past readonly_calls owner own
}

@test "modules/ itself cannot be removed, renamed or replaced" {
	workspace
	refused "Read-only file system" rmdir ws/modules
	refused "Read-only file system" mv -T ws/modules ws/other
	refused "Read-only file system" exchange ws/modules ws/reference
	refused "Read-only file system" mv -T ws/attachments ws/modules
	touch ws/modules/file
}

@test "nothing changes in a sandbox, where references are bound from the shared reader" {
	furnish
	cp "$(type -P readonly_calls)" ws/modules
	# A turn of the command's own would rewrite the generated files.
	carrel turn begin demo
	withstands ws in_sandbox
}

# The name of a bound reference is a mount point there.
in_sandbox() {
	carrel run demo -- modules/readonly_calls owner modules "${@/#ws//workspace}"
}
