/* Red-black trees from libbsd's header, which needs no library. */
#pragma once

#include <bsd/sys/tree.h>

#define RB_DEFINE(tree, type, field, compare) \
	RB_GENERATE_INTERNAL(tree, type, field, compare, __attribute__((unused)) static)

#define THREE_WAY(a, b) (((a) > (b)) - ((a) < (b)))
