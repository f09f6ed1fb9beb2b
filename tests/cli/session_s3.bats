# Session records on S3: round trips, lost replies and killed writers.

load ../lib/common
load ../lib/workspace
load ../lib/turns
load ../lib/s3

setup_file() {
	s3_setup_file
}

teardown_file() {
	s3_teardown_file
}

setup() {
	common_setup
	s3_setup
	make_project
}

@test "the loop of a turn works on S3, from one host to the next" {
	carrel snapshot create sdk project
	workspace --reference sdk --modules project
	echo text | carrel attachment add demo --name note
	carrel turn begin demo --write app
	put ws/modules/app/main.c edited
	carrel turn end demo
	move_host
	assert_file ws/attachments/note text
	assert_equal "$(changed --turn 1)" M:app/main.c
	carrel deliver demo project
	assert_file project/app/main.c edited
	carrel restore demo 0
	assert_file ws/modules/app/main.c main
}

@test "an update reads the record once and writes it once" {
	carrel session create demo
	relay zero
	carrel session set demo --quota 1G
	assert_equal "$(grep sessions/demo "$RELAY_LOG" | cut -d ' ' -f 1 | paste -sd ' ')" 'GET PUT'
}

@test "an update whose reply is lost is applied once, though another writer came after" {
	relay fault lose-reply 1 PUT sessions/demo
	carrel session create demo
	relay zero
	relay fault lose-reply 1 PUT sessions/demo
	relay delay 200
	background carrel attachment add demo project/README
	local first=$!
	wait_for relay_faulted
	kill -STOP "$first"
	AWS_ENDPOINT_URL=$MINIO_URL CARREL_HOME=$TEST_DIR/home2 \
		carrel attachment add demo project/app/main.c || true
	kill -CONT "$first"
	wait "$first"
	assert_equal "$(show '[.attachments[].name]')" '["README","main.c"]'
}

@test "a writer that is killed in the middle of an update releases the next" {
	carrel session create demo
	relay zero
	relay fault stall 1 PUT sessions/demo
	background carrel session set demo --quota 1G
	local stuck=$!
	wait_for relay_faulted
	background carrel session set demo --quota-inodes 5
	local next=$!
	kill -KILL "$stuck"
	wait "$next"
	assert_equal "$(show .settings.quota_inodes)" 5
}
