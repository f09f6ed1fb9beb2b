/* The input is read both as a config file and as what a credential_process printed. */
#include "store/backend/s3/credentials.h"
#include "store/backend/s3/profile.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	RELEASE(credentials) struct credentials credentials = { 0 };
	RELEASE(profile) struct profile profile = { 0 };
	RELEASE(strvec) struct strvec words = { 0 };
	RELEASE(buf) struct buf text = { 0 };
	const char *command;
	struct error err;

	(void)credentials_parse_output((const char *)data, size, &credentials, &err);
	buf_add(&text, data, size);
	(void)profile_parse(&profile, &text, "profile", "default", &err);
	if (profile.settings.count && !profile.found)
		abort();
	command = profile_get(&profile, "credential_process");
	if (command)
		credentials_split_command(command, &words);
	return 0;
}
