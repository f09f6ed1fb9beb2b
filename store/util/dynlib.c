#include "store/util/dynlib.h"

#include <dlfcn.h>
#include <string.h>

int dynlib_load(const char *soname, const char *const *names, size_t count, void *table,
		struct error *err)
{
	void *library = dlopen(soname, RTLD_LAZY | RTLD_LOCAL | RTLD_NODELETE);

	if (!library)
		return error_set(err, ERROR_UNSUPPORTED,
				 "cannot load %s: %s; install the package that holds it", soname,
				 dlerror());

	AUTO_FREE void **addresses = xcalloc(count, sizeof(*addresses));

	for (size_t i = 0; i < count; i++) {
		addresses[i] = dlsym(library, names[i]);
		if (!addresses[i])
			return error_set(err, ERROR_UNSUPPORTED,
					 "%s has no function %s; install a newer version of it",
					 soname, names[i]);
	}
	memcpy(table, addresses, count * sizeof(*addresses));
	return 0;
}
