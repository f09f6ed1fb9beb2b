/*
 * What the shells' completion scripts ask, as `carrel completion -- WORD...`: the words after the
 * program's name, of which the last is the one being typed.
 *
 * The first line of the answer is "files" or "dirs", which the shell completes itself, or "words".
 * Then each line is a whole replacement for the last word, perhaps with a tab and a description.
 */
#pragma once

#include "tools/cli/command.h"

/* Never fails: a line that does not parse, or a store that is away, gives no words. */
void complete_words(const struct invocation *call, const struct strvec *words);
