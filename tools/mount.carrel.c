/*
 * The helper that mount(8) runs for the type carrel, and under the name umount.fuse.carrel the one
 * that umount(8) runs. Both translate their arguments into a carrel command.
 */
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include "store/util/file.h"
#include "store/util/json.h"
#include "store/util/process.h"
#include "store/util/text.h"

/* As mount(8) defines them. */
#define STATUS_USAGE 1
#define STATUS_FAILED 32

/* umount is told only the directory, so the settings of each mount are noted here. */
#define NOTES_DIR "/run/carrel-mounts"
#define NOTE_SIZE_MAX (64 * KIB)

/* Options that stand for a variable. */
static const char *const variables[][2] = {
	{ "home", "CARREL_HOME" },
	{ "store", "CARREL_STORE" },
	{ "config", "CARREL_CONFIG" },
	{ "aws_profile", "AWS_PROFILE" },
};

/* Options that stand for a flag of `carrel mount`. */
static const char *const flags[][2] = {
	{ "ro", "--read-only" }, { "allow_other", "--allow-other" },
	{ "force", "--force" },	 { "at", "--at" },
	{ "hook", "--hook" },
};

/* They are for mount(8) or systemd, or hold for every Carrel mount. */
static const char *const ignored[] = {
	"rw",	 "defaults", "auto",	"noauto",  "nofail", "_netdev", "user",
	"users", "nouser",   "owner",	"group",   "nodev",  "nosuid",	"relatime",
	"exec",	 "async",    "noatime", "comment", "dev",    "suid",
};

struct arguments {
	struct strvec operands;
	struct strvec options;
	bool sloppy; /* unknown options are passed over */
	bool fake;   /* for mount; for umount the same letter means force */
	bool lazy;
};

static void arguments_release(struct arguments *arguments)
{
	strvec_release(&arguments->operands);
	strvec_release(&arguments->options);
}

static void print_error(const char *prefix, const struct error *err)
{
	RELEASE(buf) struct buf message = { 0 };

	text_add_printable(&message, err->message);
	(void)fprintf(stderr, "%s: %s%s\n", program_invocation_short_name, prefix,
		      buf_string(&message));
}

static int parse(int argc, char **argv, struct arguments *out, struct error *err)
{
	char *state = NULL;
	int letter;

	opterr = 0;
	while ((letter = getopt(argc, argv, "sflnrvo:t:")) != -1) {
		if (letter == '?')
			return error_set(err, ERROR_USAGE, "cannot take -%c; see mount.carrel(8)",
					 optopt);
		out->sloppy |= letter == 's';
		out->fake |= letter == 'f';
		out->lazy |= letter == 'l';
		for (char *option = letter == 'o' ? strtok_r(optarg, ",", &state) : NULL; option;
		     option = strtok_r(NULL, ",", &state))
			strvec_add(&out->options, option);
	}
	for (; optind < argc; optind++)
		strvec_add(&out->operands, argv[optind]);
	return 0;
}

static int apply_option(const char *option, bool sloppy, struct strvec *argv, struct error *err)
{
	AUTO_FREE char *name = xstrndup(option, strcspn(option, "="));
	const char *rest = option + strlen(name);

	for (size_t i = 0; i < ARRAY_SIZE(variables); i++)
		if (text_equal(name, variables[i][0]) && *rest)
			return setenv(variables[i][1], rest + 1, 1) < 0
				       ? error_errno(err, errno, "cannot apply %s", name)
				       : 0;
	for (size_t i = 0; i < ARRAY_SIZE(flags); i++) {
		if (text_equal(name, flags[i][0])) {
			strvec_printf(argv, "%s%s", flags[i][1], rest);
			return 0;
		}
	}
	for (size_t i = 0; i < ARRAY_SIZE(ignored); i++)
		sloppy |= text_equal(name, ignored[i]);
	if (sloppy || strncasecmp(name, "x-", 2) == 0)
		return 0;
	return error_set(err, ERROR_USAGE, "cannot honour the option '%s'; see mount.carrel(8)",
			 option);
}

/* Carrel is run with --json, which keeps it quiet when all goes well, as mount(8) is. */
static int run(const struct strvec *argv, struct error *err)
{
	AUTO_CLOSE const int output = memfd_create("result", MFD_CLOEXEC);
	const struct process_fd streams[] = { { output, STDOUT_FILENO },
					      { STDERR_FILENO, STDERR_FILENO } };
	const struct process_options options = { .argv = argv->items,
						 .fds = streams,
						 .fd_count = ARRAY_SIZE(streams) };
	RELEASE(buf) struct buf text = { 0 };
	AUTO(cJSON) cJSON *result = NULL;
	int status;
	pid_t pid;

	TRY(process_start(&options, &pid, err));
	status = process_wait(pid, -1);
	if (status == 0)
		return 0;
	if (lseek(output, 0, SEEK_SET) == 0 && fd_read_all(output, MIB, &text) == 0 &&
	    json_parse(buf_string(&text), text.size, &result, err) == 0)
		TRY(json_take_error(result, err));
	return error_set(err, ERROR_FAILED, "%s exited with status %d", argv->items[0], status);
}

static char *note_path(const char *dir)
{
	const struct hash hash = hash_of(dir, strlen(dir));

	return xasprintf(NOTES_DIR "/%s", hash_hex(&hash).text);
}

/* A note is the variables, each as NAME=VALUE and a NUL. */
static int write_note(const char *dir, struct error *err)
{
	AUTO_FREE char *path = note_path(dir);
	RELEASE(buf) struct buf note = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(variables); i++) {
		const char *value = getenv(variables[i][1]);

		if (!value)
			continue;
		buf_printf(&note, "%s=%s", variables[i][1], value);
		buf_add_char(&note, '\0');
	}
	TRY(dir_make(AT_FDCWD, NOTES_DIR, S_IRWXU, err));
	return file_replace(AT_FDCWD, path, buf_string(&note), note.size, FILE_VOLATILE, err);
}

static void apply_note(const char *path)
{
	RELEASE(buf) struct buf note = { 0 };
	struct error absent;

	if (file_read(AT_FDCWD, path, NOTE_SIZE_MAX, &note, &absent) < 0)
		return;
	for (size_t at = 0; at < note.size; at += strlen(note.data + at) + 1) {
		AUTO_FREE char *name = xstrndup(note.data + at, strcspn(note.data + at, "="));

		if (note.data[at + strlen(name)])
			setenv(name, note.data + at + strlen(name) + 1, 1);
	}
}

/*
 * For a mount that is not in its own table, umount(8) takes the type from statfs, gets "fuse", and
 * runs no helper. A fake mount with an option of ours adds it to that table.
 */
static int register_mount(const struct strvec *operands, struct error *err)
{
	RELEASE(strvec) struct strvec argv = { 0 };

	TRY(write_note(operands->items[1], err));
	strvec_add_all(&argv, "/bin/mount", "--fake", "--internal-only", "--no-canonicalize", "-t",
		       "fuse.carrel", "-o", "x-carrel", "--", NULL);
	strvec_extend(&argv, operands);
	return run(&argv, err);
}

static int mount_session(const struct arguments *arguments, const char *carrel, struct error *err)
{
	RELEASE(strvec) struct strvec argv = { 0 };

	if (arguments->operands.count != 2)
		return error_set(err, ERROR_USAGE,
				 "usage: mount.carrel SESSION DIR [-sfnv] [-o OPTIONS]");
	strvec_add_all(&argv, carrel, "mount", "--json", NULL);
	for (size_t i = 0; i < arguments->options.count; i++)
		TRY(apply_option(arguments->options.items[i], arguments->sloppy, &argv, err));
	strvec_add(&argv, "--");
	strvec_extend(&argv, &arguments->operands);
	if (arguments->fake)
		return 0;
	TRY(run(&argv, err));
	/* It is mounted, so this is no failure. */
	if (geteuid() == 0 && register_mount(&arguments->operands, err) < 0)
		print_error("umount will not wait for the work to be saved: ", err);
	return 0;
}

/* Its daemon saves the work when it sees the mount go, but nobody waits for that. */
static int detach(const struct arguments *arguments, const char *dir, struct error *err)
{
	RELEASE(strvec) struct strvec argv = { 0 };

	if (geteuid() != 0) {
		strvec_add_all(&argv, "fusermount3", arguments->lazy ? "-uz" : "-u", dir, NULL);
		return run(&argv, err);
	}
	if (umount2(dir, (arguments->lazy ? MNT_DETACH : 0) | (arguments->fake ? MNT_FORCE : 0)) <
	    0)
		return error_errno(err, errno, "cannot unmount %s", dir);
	return 0;
}

static int unmount_session(const struct arguments *arguments, const char *carrel, struct error *err)
{
	RELEASE(strvec) struct strvec argv = { 0 };
	AUTO_FREE char *note = NULL;
	const char *dir;
	int result;

	if (arguments->operands.count != 1)
		return error_set(err, ERROR_USAGE, "usage: umount.fuse.carrel DIR [-flnrv]");
	dir = arguments->operands.items[0];
	note = note_path(dir);
	apply_note(note);
	strvec_add_all(&argv, carrel, "unmount", "--json", NULL);
	if (arguments->fake)
		strvec_add(&argv, "--force");
	strvec_add_all(&argv, "--", dir, NULL);
	result = arguments->lazy ? 0 : run(&argv, err);
	/* To this home, the mount of another is not mounted. */
	if (arguments->lazy || (result < 0 && err->code == ERROR_NOT_MOUNTED))
		result = detach(arguments, dir, err);
	if (result == 0 || err->code == ERROR_UNSAVED)
		unlink(note);
	return result;
}

int main(int argc, char **argv)
{
	const char *name = program_invocation_short_name;
	RELEASE(arguments) struct arguments arguments = { 0 };
	AUTO_FREE char *carrel = process_sibling("carrel");
	struct error err;
	int status = parse(argc, argv, &arguments, &err);

	if (status == 0)
		status = text_starts_with(name, "umount")
				 ? unmount_session(&arguments, carrel, &err)
				 : mount_session(&arguments, carrel, &err);
	if (status == 0)
		return EXIT_SUCCESS;
	print_error("", &err);
	return err.code == ERROR_USAGE ? STATUS_USAGE : STATUS_FAILED;
}
