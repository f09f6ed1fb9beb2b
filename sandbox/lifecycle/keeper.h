/*
 * A sandbox's keeper: a process on the host that sleeps on its descriptors. When the owner dies,
 * the time is up, init ends or SIGTERM comes, it stops the sandbox. If it is killed itself, the
 * lifeline closes and init ends; sandbox_prune then does the rest.
 */
#pragma once

#include "sandbox/lifecycle/launch.h"

/* Sets `sandbox->keeper`. The caller still closes its own copies of `holds`. */
int keeper_start(const struct settings *settings, struct sandbox *sandbox,
		 const struct holds *holds, struct error *err);
/* In the keeper: returns, with the holds closed, when the sandbox is to be stopped. */
int keeper_watch(const struct sandbox *sandbox, struct error *err);
/* Ends the keeper, unless that is the caller. */
void keeper_dismiss(const struct sandbox *sandbox);
