#include "fs/table/graft.h"

#include <string.h>

#include "fs/node.h"
#include "fs/table/change.h"
#include "fs/table/listing.h"
#include "fs/table/load.h"

/* The inode that stands for a link id of the new snapshot. */
struct link_group {
	RB_ENTRY(link_group) node;
	struct meta meta;
	uint64_t number;
};

struct graft {
	struct table *table;
	struct access *access;
	const struct graft_options *options;
	struct change change;
	uint64_t next_number;
	struct buf path;
	RB_HEAD(link_tree, link_group) links;
	bool links_known;
	uint64_t *unlinked;
	size_t unlinked_count;
};

static int compare_links(const struct link_group *a, const struct link_group *b)
{
	return THREE_WAY(a->meta.link_id, b->meta.link_id);
}

RB_DEFINE(link_tree, link_group, node, compare_links)

static void graft_release(struct graft *graft)
{
	struct link_group *group;

	while ((group = RB_ROOT(&graft->links))) {
		RB_REMOVE(link_tree, &graft->links, group);
		free(group);
	}
	change_release(&graft->change);
	buf_release(&graft->path);
	free(graft->unlinked);
}

static void remember_link(struct graft *graft, const struct meta *meta, uint64_t number)
{
	struct link_group *group = xcalloc(1, sizeof(*group));

	group->meta = *meta;
	group->number = number;
	if (RB_INSERT(link_tree, &graft->links, group))
		free(group);
}

/* The number of the inode that `meta` is another name of, or 0. */
static uint64_t find_link(struct graft *graft, const struct meta *meta)
{
	struct link_group key = { .meta = *meta };

	if (!graft->links_known)
		FOR_EACH_INODE(inode, graft->table)
			if (inode->meta.link_id && inode->names && !inode->changed)
				remember_link(graft, &inode->meta, inode->number);
	graft->links_known = true;

	struct link_group *group = RB_FIND(link_tree, &graft->links, &key);
	if (group && !meta_equal(&group->meta, meta)) {
		RB_REMOVE(link_tree, &graft->links, group);
		free(TAKE(group));
	}
	return group ? group->number : 0;
}

static void mark_stale(struct graft *graft, const struct inode *inode, const char *name)
{
	const struct notice notice = { name ? NOTICE_ENTRY : NOTICE_NODE, inode->number,
				       (char *)name };

	if (graft->options->live &&
	    (inode->kernel.lookups || inode->kernel.inherited || inode == graft->table->root))
		change_stale(&graft->change, &notice);
}

static int list_target(struct graft *graft, const struct meta *dir, struct listing *out)
{
	return access_result(
		listing_read(access_snapshot(graft->access, &graft->options->lineage.base),
			     &dir->subtree, out, graft->access->err));
}

static int add_entry(struct graft *graft, uint64_t dir, const struct listed *entry, unsigned depth)
{
	const struct meta *meta = &entry->meta;
	const bool expand = S_ISDIR(meta->mode) && meta->subtree.linked;
	uint64_t number = meta->link_id ? find_link(graft, meta) : 0;

	if (number && table_find(graft->table, number))
		mark_stale(graft, table_find(graft->table, number), NULL);
	if (!number) {
		number = graft->next_number;
		graft->next_number +=
			1 + (S_ISDIR(meta->mode) && !expand ? meta->subtree.entries : 0);
		if (graft->next_number > NODE_NUMBER_MAX || depth > TREE_DEPTH_MAX)
			return access_result(
				error_set(graft->access->err, ERROR_LIMIT,
					  "the snapshot is too large or too deep to mount"));
		change_inode(&graft->change, number, meta, meta->mtime, meta->mtime,
			     expand ? INODE_RECORDED : 0);
		if (meta->link_id)
			remember_link(graft, meta, number);
	}
	change_link(&graft->change, dir, entry->name, number, false);
	if (!expand)
		return 0;

	RELEASE(listing) struct listing children = { 0 };
	TRY(list_target(graft, meta, &children));
	for (size_t i = 0; i < children.count; i++)
		TRY(add_entry(graft, number, &children.entries[i], depth + 1));
	return 0;
}

static int graft_dir(struct graft *graft, struct inode *dir, const struct meta *target);

enum outcome {
	ENTRY_GONE,
	ENTRY_KEPT,
	ENTRY_KEPT_LOCAL, /* it differs from the snapshot still */
};

/* Gives an outcome, or a negative errno. `target` is NULL if the snapshot has no such name. */
static int graft_entry(struct graft *graft, struct dentry *entry, const struct meta *target)
{
	struct inode *inode = entry->inode;

	if (inode->changed && local_matches(graft->options->local, entry, graft->path.data))
		return ENTRY_KEPT_LOCAL;
	if (target && !inode->changed && meta_equal(&inode->meta, target))
		return ENTRY_KEPT;
	if (inode_is_dir(inode)) {
		/*
		 * With no kernel to keep an id for, the old snapshot is not read: it may be gone.
		 */
		const bool survives = target && S_ISDIR(target->mode) &&
				      (graft->options->live || inode->dir.loaded);
		const int holds_local = survives || inode->dir.loaded || inode->kernel.inherited
						? graft_dir(graft, inode, survives ? target : NULL)
						: 0;

		if (holds_local || survives)
			return holds_local < 0 ? holds_local
			       : holds_local   ? ENTRY_KEPT_LOCAL
					       : ENTRY_KEPT;
	}
	change_unlink(&graft->change, entry->dir->number, entry->name);
	mark_stale(graft, entry->dir, entry->name);
	mark_stale(graft, inode, NULL);
	*ARRAY_PUSH(graft->unlinked, graft->unlinked_count) = inode->number;
	return ENTRY_GONE;
}

/* Gives 1 if local names remain beneath `dir`. A NULL target empties it of all others. */
static int graft_dir(struct graft *graft, struct inode *dir, const struct meta *target)
{
	RELEASE(listing) struct listing wanted = { 0 };
	bool holds_local = false;

	TRY(table_load(graft->table, graft->access, dir));
	TRY(table_record_entries(graft->table, dir));
	if (target)
		TRY(list_target(graft, target, &wanted));
	FOR_EACH_DENTRY(entry, dir) {
		struct listed *match = listing_find(&wanted, entry->name);
		const size_t size = path_push(&graft->path, entry->name);
		const int outcome = graft_entry(graft, entry, match ? &match->meta : NULL);

		TRY(outcome);
		buf_resize(&graft->path, size);
		holds_local |= outcome == ENTRY_KEPT_LOCAL;
		if (match)
			match->seen = outcome != ENTRY_GONE;
	}

	const unsigned depth = inode_depth(dir) + 1;
	for (size_t i = 0; i < wanted.count; i++) {
		if (wanted.entries[i].seen)
			continue;
		TRY(add_entry(graft, dir->number, &wanted.entries[i], depth));
		mark_stale(graft, dir, wanted.entries[i].name);
	}

	struct meta meta = target ? *target : dir->meta;
	if (!target)
		meta.xattrs = (struct hash){ 0 };
	change_inode(&graft->change, dir->number, &meta, meta.mtime, meta.mtime,
		     INODE_RECORDED | (holds_local ? INODE_CHANGED : 0U));
	mark_stale(graft, dir, NULL);
	return holds_local;
}

static void drop_unknown(struct graft *graft)
{
	for (size_t i = 0; i < graft->unlinked_count; i++) {
		const struct inode *inode = table_find(graft->table, graft->unlinked[i]);

		if (!inode || !inode->origin || inode->kernel.lookups || inode->kernel.inherited)
			continue;
		change_drop(&graft->change, inode->number);
		change_defer(&graft->change);
	}
}

int table_graft(struct table *table, struct access *access, const struct graft_options *options)
{
	RELEASE(graft)
	struct graft graft = {
		.table = table,
		.access = access,
		.options = options,
		.change.table = table,
		.next_number = table->next_number,
	};
	struct meta root;

	TRY(local_detach(table, access, options->local, true));
	TRY(access_result(snapshot_root(access_snapshot(access, &options->lineage.base), &root,
					access->err)));
	TRY(graft_dir(&graft, table->root, &root));
	for (size_t i = 0; i < graft.unlinked_count; i++)
		change_orphan(&graft.change, graft.unlinked[i], &table->lineage.base);
	change_lineage(&graft.change, &options->lineage);
	TRY(change_commit(&graft.change, 0, JOURNAL_ORDINARY));
	drop_unknown(&graft);
	return 0;
}
