/*
 * AWS credentials: from the environment, or else the profile's keys or its credential_process.
 * No instance metadata is looked up. Thread-safe. Failures are ERROR_CREDENTIALS, or ERROR_SETTINGS
 * for a malformed file, and no message holds a secret.
 */
#pragma once

#include "store/util/error.h"
#include "store/util/strvec.h"

struct credentials {
	char *access_key;
	char *secret_key;
	char *session_token; /* or NULL */
	char *origin;	     /* where they came from, for messages */
	int64_t expires_ms;  /* 0: not known to expire */
	uint64_t generation; /* which load gave them */
};

void credentials_release(struct credentials *credentials);

struct keyring;

/* Notes the environment, and reads no file yet. */
struct keyring *keyring_new(int64_t process_timeout_ms);
void keyring_free(struct keyring *keyring);
DEFINE_AUTO(keyring, keyring_free)

/* A copy of the credentials, which are loaded again some time before they expire. */
int keyring_get(struct keyring *keyring, int64_t now_ms, struct credentials *out,
		struct error *err);
/* Loads them again after the store refused `refused`. 1 if there now are others to try, else 0. */
int keyring_renew(struct keyring *keyring, int64_t now_ms, const struct credentials *refused,
		  struct error *err);

/* Splits a credential_process into words by the shell's quoting. False if a quote is left open. */
bool credentials_split_command(const char *command, struct strvec *out);
/* Reads what a credential_process printed into zeroed `out`; release that in any case. */
int credentials_parse_output(const char *text, size_t size, struct credentials *out,
			     struct error *err);
