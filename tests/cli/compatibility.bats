#!/usr/bin/env bats
# What earlier releases wrote opens with this build.

load ../lib/common

# Each release is compiled.
export BATS_TEST_TIMEOUT=1200

# check_workspace DIR: what the session "demo" held at its last checkpoint.
check_workspace() {
	seq 400000 | cmp - "$1/reference/sdk/numbers"
	assert_equal "$("$1/reference/sdk/bin/tool")" tool
	assert_file "$1/reference/sdk/"$'caf\xe9 name' odd
	[ -d "$1/reference/sdk/empty" ]
	assert_file "$1/attachments/brief.txt" attached
	assert_file "$1/modules/note" second
	[ "$1/modules/note" -ef "$1/modules/hard" ]
	assert_equal "$(readlink "$1/modules/soft")" note
	head -c 8M /dev/zero | cmp - "$1/modules/hole"
}

check_store() {
	fresh_home
	export CARREL_STORE=$1
	carrel fsck
	carrel mount demo ws --read-only
	check_workspace ws
	assert_equal "$(getfattr --only-values -n user.colour ws/modules/note)" green
	assert_equal "$(stat -c %.9Y ws/modules/note)" 1700000000.123456789
	[ ! -e ws/modules/late ]
	carrel unmount ws
	carrel mount branch ws
	assert_file ws/modules/note first
	carrel unmount ws
	run -0 carrel diff demo --turn 1
	assert_output --partial +first
}

check_home() {
	unset CARREL_STORE
	export CARREL_HOME=$1
	carrel mount demo ws
	check_workspace ws
	assert_file ws/modules/private local
	assert_file ws/modules/late unsaved
	carrel unmount ws
}

check_bundle() {
	unset CARREL_STORE
	fresh_home
	carrel import "$1" copy
	carrel mount copy ws
	check_workspace ws
	carrel unmount ws
}

# bats test_tags=own-build
@test "the store, home and bundle of every release open" {
	local commits commit
	git -C "$ROOT" rev-parse HEAD || skip "needs the project's git history"
	mapfile -t commits < <(grep '^[^#]' "$ROOT/tests/compat/releases")
	for commit in "${commits[@]:-HEAD}"; do
		"$ROOT/tests/compat/write" "$commit" written 3>&-
		mv written "moved-$commit"
		check_store "$PWD/moved-$commit/home/store"
		check_home "$PWD/moved-$commit/home"
		check_bundle "moved-$commit/bundle.zip"
	done
}
