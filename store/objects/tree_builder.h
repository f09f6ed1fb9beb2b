/* Writing one directory. Equal entries give equal hashes, and a small change rewrites few pages. */
#pragma once

#include "store/objects/writer.h"

struct tree_builder;

struct tree_builder *tree_builder_new(struct writer *writer);
void tree_builder_free(struct tree_builder *builder);
DEFINE_AUTO(tree_builder, tree_builder_free)

/* Names come in rising strcmp order. */
int tree_builder_add(struct tree_builder *builder, const char *name, const struct meta *meta,
		     struct error *err);
int tree_builder_finish(struct tree_builder *builder, struct subtree *out, struct error *err);
