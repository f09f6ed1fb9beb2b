#!/usr/bin/env bats

load ../lib/common
load ../lib/upkeep

setup() {
	common_setup
	make_tree src
	ID=$(carrel snapshot create sdk src --json | jq -r .id)
}

@test "a whole store has no problems" {
	carrel session create demo --reference sdk
	run carrel fsck --json
	assert_success
	assert_json '[.checked.snapshots, .problems]' '[1,[]]'
}

@test "damage is traced to its files and users, and repaired from the cache" {
	cp src/secret src/b/copy
	carrel snapshot create next src
	carrel snapshot create sdk src
	carrel session create demo --reference sdk
	spoil SECRET-MARK "$CARREL_STORE"
	run carrel fsck --json
	assert_error corrupt "carrel fsck --repair"
	assert_json '.problems[] | [.kind, .used_by, .paths, .files, .repairable]' \
		'["snapshot",["session demo","snapshot next","snapshot sdk"],["b/copy","secret"],2,true]'
	run carrel fsck --repair
	assert_success
	assert_output --partial "[repaired]"
	assert_readable sdk
}

@test "a good copy in another pack serves a host with no cache" {
	spoil SECRET-MARK "$CARREL_STORE"
	mkdir other
	cp src/secret other/
	carrel snapshot create other other --store "$TEST_DIR/second"
	cp "$TEST_DIR"/second/packs/* "$CARREL_STORE/packs/"
	fresh_home
	carrel fsck --repair
	carrel gc
	assert_readable sdk
}

@test "what is lost is named, and creating the snapshot again restores it" {
	spoil SECRET-MARK "$CARREL_STORE"
	fresh_home
	run carrel fsck --repair --json
	assert_error corrupt
	assert_json '.problems[0] | [.paths, .repairable, .repaired]' '[["secret"],false,false]'
	carrel cache warm sdk a b
	run carrel snapshot create sdk src --json
	assert_json '[.id, .new_bytes]' "[\"$ID\",40011]"
	assert_readable sdk
}

@test "a lost or damaged locator or index is rebuilt from the packs" {
	for harm in "rm locators/*" "truncate -s -1 locators/*" "rm indexes/*" "truncate -s 99 indexes/*"; do
		env -C "$CARREL_STORE" bash -c "$harm"
		fresh_home
		run carrel fsck --json
		assert_error corrupt
		assert_json '.problems[0].repairable'
		carrel fsck --repair
		carrel gc
		assert_readable sdk
	done
}

@test "a store that lost every pack is restored from a cache" {
	rm "$CARREL_STORE"/{packs,indexes,locators}/*
	(fresh_home && not carrel fsck --repair)
	carrel fsck --repair
	assert_readable sdk
}

@test "a damaged session record is named" {
	carrel session create demo
	echo '{}' >"$CARREL_STORE/sessions/demo"
	run carrel fsck --json
	assert_error corrupt
	assert_json '.problems[] | [.kind, .used_by]' '["record",["session demo"]]'
}

@test "a damaged object in the cache is found and removed" {
	spoil SECRET-MARK "$CARREL_HOME/cache"
	run carrel fsck --json
	assert_error corrupt
	assert_json '[.problems[].kind]' '["cache"]'
	carrel fsck --repair
	carrel fsck
	run carrel cache warm sdk --json
	assert_json '.fetched_bytes > 40000 and .fetched_bytes < 60000'
}

@test "a damaged locator stops no writer, and the same source mends it" {
	truncate -s -1 "$CARREL_STORE/locators/$ID"
	carrel snapshot create part src/b
	carrel snapshot create sdk src
	assert_readable sdk
}

# Reading a pack whose damaged record is no longer needed would still bring it into the cache.
assert_store_whole() {
	carrel gc
	carrel cache clear
	carrel fsck
}

@test "a new session from the same source restores what its twin has lost" {
	mkdir project
	make_marked_file project/file LOST-MARK
	carrel session create first --modules project
	spoil LOST-MARK "$CARREL_STORE"
	fresh_home
	run carrel fsck --repair --json
	assert_error corrupt
	carrel session create second --modules project
	assert_store_whole
}

@test "a draft is read again once its last snapshot is damaged or has lost a file" {
	mkdir draft
	make_marked_file draft/file LOST-MARK
	# Only a file that has rested this long is passed over as unchanged.
	sleep 3.1
	carrel session create demo --draft "notes=$PWD/draft"
	spoil LOST-MARK "$CARREL_STORE"
	carrel cache clear
	run carrel fsck --repair --json
	assert_error corrupt
	id=$(jq -r '.problems[0].id' <<<"$output")
	carrel turn begin demo
	carrel turn end demo
	assert_store_whole
	truncate -s -1 "$CARREL_STORE/locators/$id"
	carrel turn begin demo
	assert_store_whole
}
