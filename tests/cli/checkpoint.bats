# Checkpoints, restores and forks, and the read-only mounts that show them.

load ../lib/common
load ../lib/workspace
load ../lib/turns

setup() {
	common_setup
	make_project
}

kept() {
	carrel checkpoint list demo --json | jq -r '[.checkpoints[].checkpoint] | join(" ")'
}

@test "a checkpoint is made if something changed or it has a label" {
	workspace --modules project
	assert_equal "$(carrel checkpoint create demo)" 0
	put ws/modules/new
	assert_equal "$(carrel checkpoint create demo)" 1
	carrel unmount ws
	assert_equal "$(carrel checkpoint create demo --label 'good one')" 2
	run carrel checkpoint list demo --json
	assert_json '[.checkpoints[] | [.cause, .label]]' '[["create",null],["manual",null],["manual","good one"]]'
	assert_equal "$(changed 0 'good one')" A:new
	run carrel checkpoint create demo --label 7 --json
	assert_error invalid
	run carrel restore demo 'good on' --json
	assert_error not_found "did you mean 'good one'"
	run carrel restore demo 3 --json
	assert_error not_found 'latest is 2'
}

# bats test_tags=concurrent
@test "a checkpoint is one instant of a program that runs on" {
	workspace
	put ws/modules/a/first 0
	put ws/modules/z/second 0
	# shellcheck disable=SC2016
	background bash -c 'cd ws/modules
		for ((i = 1; ; i++)); do echo $i >>a/first; echo $i >>z/second; done'
	local writer=$! number lead
	wait_for grep -qx 20 ws/modules/z/second
	for number in 1 2 3 4 5; do
		carrel checkpoint create demo --label "take $number"
	done
	kill "$writer"
	for number in 1 2 3 4 5; do
		lead=$(carrel diff demo 0 "$number" --stat --json | jq '.changes | .[0].additions - .[1].additions')
		within 0 1 "$lead"
	done
}

@test "a checkpoint has the stores to a mapping that was never synced" {
	workspace --modules project
	map ws/modules/README
	mapped 'store MAP'
	carrel checkpoint create demo
	carrel diff demo 0 1 | grep -qx +MAPdme
	unmap
}

@test "restore shows no stale listing, size or page, and can be undone" {
	workspace --modules project
	cd ws/modules
	echo 'a much longer text' >README
	echo MAIN >app/main.c
	rm -r docs
	put docs 'now a file'
	put app/new/file
	cp -a . ../../edited
	[[ ! -e app/guide.md ]]
	cd app

	run carrel restore demo 0 --json
	assert_json '[.restored, .undo, .checkpoint]' '[0,1,2]'
	assert_equal "$(names .)" 'main.c util.c'
	assert_equal "$(stat -c %s ../README)" 7
	cd ../../..
	diff -r project ws/modules
	[[ ws/modules/app/main.c -nt edited/app/main.c ]]

	carrel restore demo 1
	diff -r edited ws/modules
	carrel unmount ws
	carrel restore demo 0
	fresh_home
	carrel mount demo ws
	diff -r project ws/modules
}

@test "old descriptors and mappings cannot write into a restored file" {
	workspace --modules project
	echo edited | tee ws/modules/README >ws/modules/app/main.c
	exec 7>>ws/modules/app/main.c
	map ws/modules/README
	carrel restore demo 0
	echo late >&7
	mapped 'store LATE'
	mapped sync
	unmap
	exec 7>&-
	diff -r project ws/modules
	move_host
	diff -r project ws/modules
}

@test "restore is refused during a turn unless forced" {
	workspace --modules project
	carrel turn begin demo
	put ws/modules/new
	run carrel restore demo 0 --json
	assert_error turn_open --force
	carrel restore demo 0 --force
	[[ ! -e ws/modules/new ]]
	assert_equal "$(show .turn_open)" true
}

@test "local paths stay on the host, out of checkpoints and in place" {
	put project/.env 'from the source'
	workspace --modules project --local .env --local cache/
	[[ ! -e ws/modules/.env ]]
	put ws/modules/.env secret
	put ws/modules/app/cache/blob big
	put ws/modules/new/.env inner
	put ws/modules/new/file
	carrel checkpoint create demo
	carrel restore demo 0
	[[ ! -e ws/modules/new/file ]]
	carrel unmount ws
	carrel mount demo ws
	assert_equal "$(cat ws/modules/{.env,app/cache/blob,new/.env})" $'secret\nbig\ninner'
	carrel fork demo copy --at 1
	carrel mount copy copy
	assert_equal "$(find copy/modules -name .env -o -name cache)" ''
	move_host
	assert_equal "$(find ws/modules -name .env -o -name cache)" ''
}

@test "a fork has the unsaved present, copies no content, and goes its own way" {
	head -c 4M /dev/urandom >project/large
	workspace --modules project --scratch .git
	echo text | carrel attachment add demo --name note
	put ws/modules/unsaved
	local before
	before=$(store_bytes)
	run carrel fork demo copy --json
	assert_json '[.forked_from, .checkpoint, .settings.scratch, .attachments[0].name]' '["demo",0,[".git"],"note"]'
	carrel fork demo old --at 0
	within 0 100000 $(($(store_bytes) - before))
	assert_equal "$(kept)" 0
	run carrel fork demo copy --json
	assert_error exists

	carrel mount copy copy
	carrel mount old old
	diff -r ws/modules copy/modules
	diff -r project old/modules
	put copy/modules/own
	[[ ! -e ws/modules/own ]]
	carrel unmount copy
	carrel session delete demo --force
	carrel gc
	fresh_home
	carrel mount copy copy
	cmp project/large copy/modules/large
}

@test "a session keeps its last checkpoints, number 0, a turn's base and a restore's undo" {
	workspace --modules project --keep-checkpoints 2
	put ws/modules/early
	carrel turn begin demo
	local i
	for i in 2 3 4 5; do
		put ws/modules/file "$i"
		carrel checkpoint create demo
	done
	assert_equal "$(kept)" '0 1 4 5'
	carrel gc
	assert_equal "$(changed --turn 1)" A:file
	carrel turn end demo
	assert_equal "$(kept)" '0 4 5'
	run carrel diff demo --turn 1 --json
	assert_error not_found 'no longer keeps checkpoint 1'

	carrel session set demo --keep-checkpoints 1
	carrel restore demo 0
	carrel restore demo 5
	assert_file ws/modules/file 5
}

@test "a read-only mount follows the writer live" {
	workspace --modules project
	carrel mount demo view --read-only
	diff -r project view/modules
	[[ ! -e view/modules/app/new.c ]]
	put ws/modules/app/new.c
	echo longer >>ws/modules/README
	rm -r ws/modules/docs
	echo MAIN >ws/modules/app/main.c
	wait_for diff -r ws/modules view/modules
	refused 'Read-only' touch view/modules/x

	carrel restore demo 0
	diff -r project view/modules
	echo text | carrel attachment add demo --name note
	assert_file view/attachments/note text
	carrel turn begin demo --note watched
	grep -q watched view/AGENTS.md
}

@test "a mount --at stays at its checkpoint" {
	workspace --modules project
	put ws/modules/file one
	carrel checkpoint create demo --label first
	carrel mount demo first --at first
	carrel mount demo zero --at 0
	put ws/modules/file two
	carrel checkpoint create demo
	carrel restore demo 0
	assert_file first/modules/file one
	diff -r project zero/modules
	refused 'Read-only' touch first/modules/file
	run carrel mount demo never --at 9 --json
	assert_error not_found
}

@test "a read-only mount follows writers that come and go" {
	carrel session create demo --modules project
	carrel mount demo view --read-only
	diff -r project view/modules
	carrel mount demo ws
	put ws/modules/first
	wait_for test -e view/modules/first
	carrel unmount ws
	carrel restore demo 0
	diff -r project view/modules
	carrel mount demo ws
	put ws/modules/second
	wait_for diff -r ws/modules view/modules
}

@test "restore brings back modes, links and xattrs" {
	ln project/README project/app/alias
	ln -s main.c project/app/link
	mkfifo project/pipe
	setfattr -n user.note -v kept project/docs/guide.md
	workspace --modules project --symlinks contained
	shape() { find ws/modules -mindepth 1 -printf '%p %y %m %n %l\n' | sort; }
	shape >before
	rm ws/modules/{pipe,app/alias}
	ln ws/modules/app/util.c ws/modules/second
	ln -sfn util.c ws/modules/app/link
	chmod 700 ws/modules/{docs,app/main.c}
	setfattr -n user.note -v changed ws/modules/docs/guide.md
	shape >edited
	carrel restore demo 0
	diff before <(shape)
	assert_equal "$(getfattr --only-values -n user.note ws/modules/docs/guide.md)" kept
	[[ ws/modules/README -ef ws/modules/app/alias ]]
	carrel restore demo 1
	diff edited <(shape)
}

@test "a path is saved or not by the name that it has at the checkpoint" {
	workspace --modules project --local cache
	put ws/modules/cache/built
	put ws/modules/cache/dir/file
	carrel checkpoint create demo
	mv ws/modules/cache/{built,dir} ws/modules/
	mv ws/modules/docs ws/modules/cache/
	assert_equal "$(changed)" 'A:built A:dir/file D:docs/guide.md'
	carrel checkpoint create demo
	carrel session set demo --reset local --quota 1G
	assert_equal "$(df_figure size)" 1073741824
	cp -a ws/modules expected
	move_host
	diff -r expected ws/modules
}

@test "random states come back exactly, in the mount and in a view of it" {
	workspace --modules project
	carrel mount demo view --read-only
	local seed
	for seed in 1 2 3 4; do
		scramble "$seed" 25 ws/modules
		cp -a ws/modules "state$seed"
		carrel checkpoint create demo --label "state$seed"
	done
	for seed in 2 4 1 3; do
		scramble "1$seed" 10 ws/modules
		wait_for diff -r ws/modules view/modules
		carrel restore demo "state$seed"
		diff -r "state$seed" ws/modules
		diff -r "state$seed" view/modules
		same_files "state$seed" ws/modules
	done
}
