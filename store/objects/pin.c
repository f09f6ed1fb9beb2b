#include "store/objects/pin.h"

#include "store/objects/pin_record.h"

struct pin {
	struct repo *repo;
	struct pin_record record;
	bool stored; /* by the last attempt: after a failure the store is not waited for again */
};

struct pin *pin_new(struct repo *repo)
{
	struct pin *pin = xcalloc(1, sizeof(*pin));

	pin->repo = repo;
	pin->record.name = random_id();
	return pin;
}

int pin_hold(struct pin *pin, const struct hash *ids, size_t count, struct error *err)
{
	const int64_t left_ms = pin->record.expires_ms - backend_now_ms(pin->repo->backend);

	/* A gc that has seen a pin expired deletes it, even if it has been renewed since. */
	if (pin->record.expires_ms && left_ms <= pin->repo->settings->pin_ms / 4)
		pin->record.name = random_id();
	id_list_release(&pin->record.snapshots);
	id_list_add(&pin->record.snapshots, ids, count);

	const int result = pin_record_save(pin->repo, &pin->record, err);

	pin->stored = result == 0;
	return result;
}

void pin_free(struct pin *pin)
{
	struct error ignored;

	if (!pin)
		return;
	if (pin->stored)
		pin_record_delete(pin->repo, &pin->record.name, &ignored);
	pin_record_release(&pin->record);
	free(pin);
}
