# Attachments: their names, kinds and limits, and many added at once.

load ../lib/common
load ../lib/workspace
load ../lib/turns

attached() {
	carrel attachment list demo --json | jq -r "[.attachments[] | ${1:-.name}] | join(\" \")"
}

png() {
	printf '\x89PNG\r\n\x1a\n\0\0\0\rIHDR'
}

@test "an attachment has a size, a hash and a kind that comes from its content" {
	carrel session create demo
	png >picture.txt
	printf '%%PDF-1.7\n' >paper.png
	printf 'caf\xe9;1\r\n' >table.CSV
	head -c 600000 /dev/urandom | tr '\377' '\0' | cat <(printf '\0') - >blob.pdf
	run carrel attachment add demo picture.txt paper.png table.CSV blob.pdf --json
	assert_json '[.attachments[].kind]' '["image","pdf","text","other"]'
	assert_json '.attachments[3] | "\(.size) \(.sha256)"' "600001 $(sha256sum <blob.pdf | cut -c -64)"
	fresh_home
	carrel mount demo ws
	cmp blob.pdf ws/attachments/blob.pdf
}

@test "standard input needs a name, which is cleaned and made unique" {
	carrel session create demo
	run -2 carrel attachment add demo </dev/null
	run -2 carrel attachment add demo a b --name c
	assert_equal "$(png | carrel attachment add demo --name 'C:\Users\me\a.png')" a.png
	assert_equal "$(png | carrel attachment add demo - --name ../../.a.png)" a-2.png
	assert_equal "$(carrel attachment add demo --name $'\e[2J résumé\n.txt' </dev/null)" '[2J résumé.txt'
}

@test "a live mount shows additions, removals and replacements at once" {
	workspace
	[[ ! -e ws/attachments/a.txt ]]
	assert_equal "$(names ws/attachments)" ''
	echo 'the first text' | carrel attachment add demo --name a.txt
	assert_file ws/attachments/a.txt 'the first text'
	grep -q attachments/a.txt ws/AGENTS.md
	carrel attachment remove demo a.txt
	[[ ! -e ws/attachments/a.txt ]]
	assert_equal "$(names ws/attachments)" ''
	echo second | carrel attachment add demo --name a.txt
	assert_equal "$(stat -c %s ws/attachments/a.txt)" 7
	assert_file ws/attachments/a.txt second
}

@test "limits and types refuse the whole batch" {
	carrel session create demo --max-attachments 2 --max-attachment-size 1k --attachment-type image
	png >a.png
	echo script >fake.png
	{ png && head -c 1008 /dev/zero; } >full.png
	run carrel attachment add demo a.png fake.png --json
	assert_error type_refused text/plain
	run carrel attachment add demo a.png a.png a.png --json
	assert_error limit_exceeded --max-attachments
	run carrel attachment add demo --name endless.png --json </dev/zero
	assert_error limit_exceeded --max-attachment-size
	run carrel attachment add demo --name over.png --json < <(cat full.png - <<<'')
	assert_error limit_exceeded
	run carrel attachment add demo a.png missing --json
	assert_error not_found missing
	run carrel attachment add demo . --json
	assert_error invalid directory
	assert_equal "$(attached)" ''

	carrel attachment add demo a.png full.png
	run carrel attachment remove demo a.png ful.png --json
	assert_error not_found "did you mean 'full.png'"
	assert_equal "$(attached .size)" '16 1024'
}

@test "a removed attachment's bytes leave the store at the next gc" {
	carrel session create demo
	head -c 1M /dev/urandom | carrel attachment add demo --name gone
	echo text | carrel attachment add demo --name kept
	carrel gc
	within 1048576 1200000 "$(store_bytes)"
	carrel attachment remove demo gone
	carrel gc
	within 1 200000 "$(store_bytes)"
}

# add_at_once COUNT: from three homes. ADDED is how many succeeded.
add_at_once() {
	local i pids=()
	ADDED=0
	for ((i = 0; i < $1; i++)); do
		echo "$i" | CARREL_HOME=$TEST_DIR/home$((i % 3)) \
			carrel attachment add demo --name a.txt >"added.$i" 2>"error.$i" &
		pids+=($!)
	done
	for i in "${pids[@]}"; do
		if wait "$i"; then ADDED=$((ADDED + 1)); fi
	done
}

# bats test_tags=concurrent
@test "fifty concurrent adds lose none" {
	carrel session create demo
	add_at_once 50
	assert_equal "$ADDED" 50
	assert_equal "$(sort added.*)" "$(attached | tr ' ' '\n' | sort)"
	assert_equal "$(attached .sha256 | tr ' ' '\n' | sort -u | wc -l)" 50
	grep -qx a-50.txt added.*
}

# bats test_tags=concurrent
@test "fifty concurrent adds never pass the limit" {
	carrel session create demo --max-attachments 20
	add_at_once 50
	assert_equal "$ADDED" 20
	assert_equal "$(attached | wc -w)" 20
	assert_equal "$(grep -l 'at most 20' error.* | wc -l)" 30
}
