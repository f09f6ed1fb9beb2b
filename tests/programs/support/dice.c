#include "tests/programs/support/dice.h"

#include <string.h>

/* SplitMix64, for which every seed is a good one. */
uint64_t dice_next(struct dice *dice)
{
	uint64_t value = dice->state += UINT64_C(0x9e3779b97f4a7c15);

	value = (value ^ (value >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
	value = (value ^ (value >> 27)) * UINT64_C(0x94d049bb133111eb);
	return value ^ (value >> 31);
}

uint64_t dice_below(struct dice *dice, uint64_t limit)
{
	return limit ? dice_next(dice) % limit : 0;
}

bool dice_one_in(struct dice *dice, uint64_t chances)
{
	return dice_below(dice, chances) == 0;
}

size_t dice_size(struct dice *dice, size_t limit)
{
	const uint64_t bits = 64 - (uint64_t)__builtin_clzll(limit);
	const uint64_t ceiling = (uint64_t)2 << dice_below(dice, bits);

	return 1 + dice_below(dice, MIN(ceiling, limit));
}

void dice_fill(struct dice *dice, void *data, size_t size)
{
	for (size_t done = 0; done < size; done += sizeof(uint64_t)) {
		const uint64_t value = dice_next(dice);

		memcpy((char *)data + done, &value, MIN(sizeof(value), size - done));
	}
}
