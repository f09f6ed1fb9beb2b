#!/usr/bin/env bats
# Completion, through each shell's own script.

load ../lib/common

setup() {
	common_setup
	mkdir source
	carrel snapshot create sdk source
	carrel session create demo
}

# candidates WORD...: the program's answer on one line, without descriptions.
candidates() {
	carrel completion -- "$@" | cut -f1 | paste -sd ' '
}

@test "commands, options, choices and names follow from the table" {
	assert_equal "$(candidates se)" "words session serve"
	assert_equal "$(candidates --json turn '')" "words begin end list"
	assert_equal "$(candidates int)" "words"
	assert_equal "$(candidates mount --rea)" "words --read-only"
	assert_equal "$(candidates mount '')" "words demo"
	assert_equal "$(candidates mount demo '')" "dirs"
	assert_equal "$(candidates snapshot show s)" "words sdk"
	assert_equal "$(candidates session create x --symlinks '')" "words deny contained"
	assert_equal "$(candidates session create x --reference lib=)" "words lib=sdk"
	assert_equal "$(candidates run demo -- ./)" "files"
	assert_equal "$(candidates --store source/absent mount '')" "words"
}

@test "a name that is not safe on a command line is not offered" {
	cp "$CARREL_STORE/sessions/demo" "$CARREL_STORE/sessions/d; echo"
	assert_equal "$(candidates mount d)" "words demo"
}

@test "bash" {
	# press LINE WORD, where WORD is the end of the line that bash would replace
	press() {
		COMP_LINE=$1 COMP_POINT=${#1} _carrel carrel "$2"
		echo "${COMPREPLY[*]}"
	}
	# shellcheck source=tools/completions/carrel.bash
	source "$ROOT/tools/completions/carrel.bash"
	assert_equal "$(press 'carrel sess' sess)" session
	assert_equal "$(press 'carrel mount ' '')" demo
	assert_equal "$(press 'carrel session create x --reference=lib=s' s)" sdk
}

@test "fish" {
	run -0 fish --no-config -c "source '$ROOT/tools/completions/carrel.fish'
		complete -C 'carrel mount '
		complete -C 'carrel mount demo sou'
		complete -C 'carrel session create x --symlinks=c'"
	assert_equal "$(cut -f1 <<<"$output" | paste -sd ' ')" "demo source/ --symlinks=contained"
}

@test "zsh" {
	mkdir functions
	cp "$ROOT/tools/completions/carrel.zsh" functions/_carrel
	# Completion runs only in the line editor, so a second zsh is typed at through a terminal.
	cat >drive <<-'EOF'
		zmodload zsh/zpty
		zpty shell zsh -f -i
		zpty -w shell "fpath=($PWD/functions \$fpath); autoload compinit; compinit -u -D; echo rea''dy"
		zpty -r shell text '*ready*'
		zpty -w shell $'carrel mou\tde\tsou\t\C-aprint -r >typed -- '
		zpty -w shell "echo do''ne"
		zpty -r shell text '*done*'
		zpty -d shell
	EOF
	TERM=xterm EDITOR=emacs VISUAL=emacs timeout 60 zsh -f drive
	assert_contains "$(<typed)" "carrel mount demo source"
}
