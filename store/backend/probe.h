/* Finding out whether a store honours conditional writes, on which sessions and leases rest. */
#pragma once

#include "store/repo.h"

/* Tries them under probe/. ERROR_UNSUPPORTED if the store cannot keep two writers apart. */
int probe_conditional_writes(struct backend *backend, struct error *err);
/*
 * The same for S3, remembered for this home and store, so that only the first call sends requests.
 * Pass ERROR_UNSUPPORTED on as a warning. Any other failure is left for the next request to meet.
 */
int probe_store_once(struct repo *repo, struct error *err);
