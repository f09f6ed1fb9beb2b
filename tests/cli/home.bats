#!/usr/bin/env bats
# The settings file, the home, and the mark on a store.

load ../lib/common

@test "by default the home is under XDG_STATE_HOME, private, and holds the store" {
	unset CARREL_HOME CARREL_STORE
	carrel session create a
	assert_equal "$(stat -c %a ~/.local/state/carrel)" 700
	assert_file ~/.local/state/carrel/store/format '{"format":"carrel-store","version":1}'
	XDG_STATE_HOME=$PWD/state carrel session create a
	[ -e state/carrel/store/sessions/a ]
}

@test "a flag comes before a variable, and that before the file" {
	mkdir flag variable file
	write_settings "{\"store\": \"$PWD/file\"}"
	CARREL_STORE=variable carrel --store flag session create a
	CARREL_STORE=variable carrel session create b
	CARREL_STORE='' carrel session create c
	assert_equal "$(echo ./*/sessions/*)" "./file/sessions/c ./flag/sessions/a ./variable/sessions/b"
}

@test "a mount's daemon finds a home and a store that were given as relative paths" {
	mkdir s
	carrel --home h --store s session create a
	timeout 60 carrel --home h --store s mount a ws
	echo kept >ws/modules/file
	timeout 60 carrel --home h --store s unmount ws
	run -0 carrel --store s diff a --name-status
	assert_output --partial file
}

@test "the settings file may be saved by any editor" {
	unset CARREL_STORE
	local encoding
	mkdir -p "$XDG_CONFIG_HOME/carrel" "störe"
	for encoding in UTF-8 UTF-16LE UTF-16BE; do
		printf '\xef\xbb\xbf// mine\r\n{ # here\r\n\t"store": "%s", /* too */\r\n}\r\n' "$PWD/störe" |
			iconv -f UTF-8 -t "$encoding" >"$XDG_CONFIG_HOME/carrel/config.json"
		carrel session create "$encoding"
		[ -e "störe/sessions/$encoding" ]
	done
}

@test "a mistyped setting is named, with its file" {
	write_settings '{"cache_sise": "1G"}'
	run -1 carrel session list --json
	assert_error bad_settings \
		"$XDG_CONFIG_HOME/carrel/config.json: unknown setting \"cache_sise\"; did you mean \"cache_size\"?"
}

# bats test_tags=concurrent
@test "many first users of a home and a store all succeed" {
	local pids=() pid
	mkdir -m 755 "$CARREL_HOME"
	for name in s{1..12}; do
		background carrel session create "$name"
		pids+=("$!")
	done
	for pid in "${pids[@]}"; do
		wait "$pid"
	done
	run -0 carrel session list --json
	assert_json '.sessions | length' 12
	assert_equal "$(stat -c %a "$CARREL_HOME")" 700
}

@test "a directory that is in use for something else is not taken for a home" {
	mkdir -m 755 shared
	touch shared/report
	run -1 carrel --home shared session list --json
	assert_error permission_denied "set CARREL_HOME"
	assert_equal "$(stat -c %a shared) $(ls -A shared)" "755 report"
}

@test "a home that is moved keeps its id and the state of the store in it" {
	unset CARREL_STORE
	carrel session create a
	local before
	before=$(cat "$CARREL_HOME/format.json" && ls "$CARREL_HOME/stores")
	mv "$CARREL_HOME" moved
	carrel --home moved session show a
	assert_equal "$(cat moved/format.json && ls moved/stores)" "$before"
}

@test "reading leaves an empty store empty" {
	run -0 carrel session list --json
	assert_json .sessions '[]'
	assert_equal "$(ls -A "$CARREL_STORE")" ""
}

@test "a newer or damaged store or home is refused and left alone" {
	echo '{"format":"carrel-store","version":2}' >"$CARREL_STORE/format"
	run -1 carrel session create a --json
	assert_error newer_format "upgrade Carrel"
	assert_equal "$(ls -A "$CARREL_STORE")" format
	echo '{"form' >"$CARREL_STORE/format"
	run -1 carrel session list --json
	assert_error corrupt "$CARREL_STORE/format"
	echo '{"format":"carrel-home","version":2}' >"$CARREL_HOME/format.json"
	run -1 carrel session list --json
	assert_error newer_format "$CARREL_HOME/format.json"
}
