/* Random numbers that a seed repeats on any machine. */
#pragma once

#include "store/util/mem.h"

struct dice {
	uint64_t state; /* starts as the seed */
};

uint64_t dice_next(struct dice *dice);
/* From 0 to `limit` - 1. */
uint64_t dice_below(struct dice *dice, uint64_t limit);
bool dice_one_in(struct dice *dice, uint64_t chances);
/* From 1 to `limit`, with every order of magnitude about as likely as any other. */
size_t dice_size(struct dice *dice, size_t limit);
void dice_fill(struct dice *dice, void *data, size_t size);

#define DICE_PICK(dice, array) ((array)[dice_below((dice), ARRAY_SIZE(array))])
