/*
 * libfuse's low-level interface and the kernel's protocol, for the files of this directory alone.
 */
#pragma once

#define FUSE_USE_VERSION 35

#include <fuse_lowlevel.h>
#include <linux/fuse.h>

/* Newer than Debian 12's kernel headers. */
#define KERNEL_HAS_RESEND (UINT64_C(1) << 39)
#define KERNEL_NOTIFY_RESEND 7
#define KERNEL_UNIQUE_RESENT (UINT64_C(1) << 63)

/* The protocol that Carrel speaks, whatever the headers know. */
#define PROTOCOL_MINOR 36
