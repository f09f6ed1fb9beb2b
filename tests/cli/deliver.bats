# Delivering to a host directory: all or nothing, and nowhere else.

load ../lib/common
load ../lib/workspace
load ../lib/turns

setup() {
	common_setup
	make_project
}

# One change of each kind.
edit_project() {
	echo edited >ws/modules/README
	chmod +x ws/modules/app/main.c
	rm ws/modules/app/util.c
	put ws/modules/app/util.c/now-a-directory
	rm -r ws/modules/docs
	put ws/modules/docs now-a-file
	put ws/modules/new/deep/file
	mkdir ws/modules/empty
}

# conflicts EXPECTED [OPTION...]: the delivery is refused for just these, and changes nothing.
conflicts() {
	local before
	before=$(inventory project)
	run carrel deliver demo project --json "${@:2}"
	assert_error conflict
	assert_json '[.conflicts[] | .reason + ":" + .path] | join(" ")' "$1"
	assert_equal "$(inventory project)" "$before"
}

@test "a delivery applies every kind of change, and keeps the directory's own permissions" {
	workspace --modules project
	edit_project
	chmod 600 project/README
	cp -a project before
	run carrel deliver demo project --dry-run --json
	assert_json '[.dry_run, (.changes | length)]' '[true,9]'
	same_trees before project

	carrel deliver demo project
	diff -r ws/modules project
	assert_equal "$(stat -c %a project/README project/app/main.c | paste -sd ' ')" '600 755'
	run carrel deliver demo project --json
	assert_json .changes '[]'
}

@test "a later delivery starts from the last one there, whatever gc and the history keep" {
	workspace --modules project --keep-checkpoints 1
	cp -a project second
	put ws/modules/README one
	put ws/modules/brief
	put ws/modules/node_modules/x
	carrel deliver demo project
	put project/app/main.c "the host's own edit"
	put ws/modules/README two
	rm ws/modules/brief
	carrel checkpoint create demo
	carrel unmount ws
	carrel gc
	carrel cache clear

	mv project renamed
	run carrel deliver demo renamed --json
	assert_json '[.changes[].path]' '["README","brief"]'
	assert_equal "$(names renamed)" 'README app docs'
	assert_file renamed/app/main.c "the host's own edit"

	rm -r renamed
	cp -a second renamed
	carrel deliver demo renamed
	assert_file renamed/README two
	put renamed/README readme
	carrel deliver demo renamed --from 0
	assert_file renamed/README two
}

@test "conflicts are found by content, and then nothing changes" {
	workspace --modules project
	edit_project
	cp -a project pristine
	put project/README README
	rm project/app/main.c
	put project/app/util.c UTIL
	put project/docs/mine
	put project/new/deep/file other
	conflicts 'modified:README deleted:app/main.c modified:app/util.c blocked:app/util.c/now-a-directory exists:new/deep/file not_empty:docs'

	rm -r project
	cp -r pristine project
	put project/README edited
	carrel deliver demo project
	diff -r ws/modules project
}

@test "a deleted directory stays for the sake of the host's own files" {
	workspace --modules project
	rm -r ws/modules/{app,docs}
	put project/app/main.o
	carrel deliver demo project
	assert_equal "$(names project) / $(names project/app)" 'README app / main.o'
}

@test "no link in the directory is followed, and none is delivered" {
	workspace --modules project --symlinks contained
	put ws/modules/README edited
	put ws/modules/app/new.c
	rm ws/modules/docs/guide.md
	put ws/modules/dangling
	ln -s README ws/modules/link
	cp -a project outside
	cp -a project pristine
	rm -r project/*
	ln -s ../outside/{README,app,docs,dangling} project/
	conflicts 'modified:README blocked:app/new.c exists:dangling blocked:docs/guide.md'
	same_trees pristine outside

	ln -s pristine through
	run carrel deliver demo through --all --json
	assert_json .passed_over '[{"path":"link","reason":"symlink"}]'
	assert_equal "$(names pristine)" 'README app dangling docs'
}

@test "nothing is written into .git, however it is spelled, or into the staging directory" {
	git -C project init -q
	workspace --modules project
	local name before
	before=$(inventory project/.git)
	for name in .git .GIT app/.Git '.git. ' GIT~1 $'.g\xe2\x80\x8cit'; do
		put "ws/modules/$name/hooks/pre-commit"
	done
	put ws/modules/docs/.git 'gitdir: /elsewhere'
	rm ws/modules/.git/HEAD
	run carrel deliver demo project --all --json
	assert_json '[.changes, (.passed_over | length)]' '[[],7]'
	assert_equal "$(inventory project/.git)" "$before"
	run carrel deliver demo project/.git/hooks --json
	assert_error unsafe_entry

	put ws/modules/.carrel-delivery/new-0
	conflicts reserved:.carrel-delivery/new-0
}

@test "what was passed over comes in full once it no longer is" {
	put project/.gitignore '*.gen'
	workspace --modules project --scratch cache
	put ws/modules/app/a.gen
	put ws/modules/app/cache/blob
	put ws/modules/README one
	carrel deliver demo project
	assert_equal "$(names project/app)" 'main.c util.c'
	: >ws/modules/.gitignore
	carrel deliver demo project
	assert_equal "$(names project/app)" 'a.gen main.c util.c'
	carrel deliver demo project --all
	diff -r ws/modules project
	carrel fsck
}

@test "a path that was made local is not taken for deleted" {
	workspace --modules project
	carrel session set demo --local README
	put ws/modules/new
	carrel deliver demo project --all
	assert_file project/README readme
}

@test "random trees arrive whole, step by step" {
	scramble 200 40 project
	workspace --modules project
	local seed
	for seed in {11..18}; do
		scramble "$seed" 25 ws/modules
		put "ws/modules/node_modules/$seed"
		carrel deliver demo project
		diff -r -x node_modules ws/modules project
	done
	carrel deliver demo project --all
	same_files ws/modules project
}

@test "a delivery that is killed at any step is finished by the next" {
	workspace --modules project
	edit_project
	carrel checkpoint create demo
	echo 'edited again' >ws/modules/README
	rm -r ws/modules/new
	local point
	for point in staging staged announced removing adding applied cleared; do
		cp -a project "$point"
		arm_crash "deliver.$point"
		run -137 carrel deliver demo "$point" --at 1
		cp -a "$point" half
		carrel deliver demo "$point" --dry-run
		same_trees half "$point"
		rm -r half
		carrel deliver demo "$point"
		diff -r ws/modules "$point"
		same_files ws/modules "$point"
	done
}

@test "a delivery that fails half way is undone" {
	# shellcheck disable=SC2016
	as_ordinary_user '
		mkdir -p project/{a,locked}
		echo one | tee project/{a/gone,file,locked/file}
		carrel session create demo --modules project
		carrel mount demo ws
		rm -r ws/modules/a
		mkdir ws/modules/b
		echo two | tee ws/modules/{b/new,file,locked/file}
		chmod a-w project/locked
		cp -a project before
		carrel deliver demo project 2>error && exit 1
		grep "nothing was delivered.*locked/file: Permission denied" error
		diff -r before project
		chmod u+w project/locked
		carrel deliver demo project
		diff -r ws/modules project
		carrel unmount ws'
}

@test "only the state that passed the gate is delivered" {
	workspace --modules project
	put ws/modules/README broken
	run --separate-stderr carrel deliver demo project --gate 'grep -q fixed README' --json
	assert_error gate_failed
	assert_file project/README readme
	put ws/modules/README fixed
	carrel deliver demo project --gate 'grep -q fixed README && echo by-product >README'
	assert_file project/README fixed
}
