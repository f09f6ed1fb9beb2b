#include "tools/commands/turn_options.h"

int turn_options_parse(const struct invocation *call, struct turn_request *out, struct error *err)
{
	const struct turn_rules scope = { .write = *option_values(call, "write") };

	TRY(option_conflict(call, "write", "read-only", err));
	if (turn_rules_check(&scope, err) < 0) {
		err->code = ERROR_USAGE;
		return error_wrap(err, -EINVAL, "--write");
	}
	*out = (struct turn_request){
		.write = scope.write,
		.read_only = option_given(call, "read-only"),
		.note = option_value(call, "note"),
		.skill = option_value(call, "skill"),
	};
	return 0;
}

bool turn_options_given(const struct invocation *call)
{
	static const struct option_spec rows[] = { TURN_OPTION_ROWS };

	for (size_t i = 0; i < ARRAY_SIZE(rows); i++)
		if (option_given(call, rows[i].name))
			return true;
	return false;
}
