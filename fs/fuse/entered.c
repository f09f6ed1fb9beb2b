/* What the operations on modules/ have in common. */
#include "fs/fuse/request.h"
#include "fs/modules/files.h"
#include "fs/table/load.h"

struct entered modules_enter(struct request *request)
{
	const struct server_options *options = &request->server->options;
	const struct fuse_in_header *header = request->header;
	struct entered entered = {
		.call = {
			.access = &request->access,
			.request = header->unique & ~KERNEL_UNIQUE_RESENT,
			.uid = header->uid,
			.gid = header->gid,
			.pid = header->pid,
		},
		.lock = mutex_take(options->lock),
	};

	entered.call.modules =
		options->watch ? watch_current(options->watch, &entered.epoch) : options->modules;
	entered.repeated = header->unique & KERNEL_UNIQUE_RESENT &&
			   table_has_applied(entered.call.modules->table, entered.call.request);
	return entered;
}

void entered_release(struct entered *entered)
{
	if (entered->lock)
		pthread_mutex_unlock(TAKE(entered->lock));
}

int entered_inode(const struct entered *entered, uint64_t node, struct inode **out)
{
	if (node != NODE_MODULES && (node & ~NODE_NUMBER_MAX) != entered->epoch)
		return -ESTALE;
	return table_resolve(entered->call.modules->table, entered->call.access,
			     node & NODE_NUMBER_MAX, out);
}

static double cache_time(void)
{
	return request_current()->server->options.volatile_modules ? 0 : CACHE_FOR_EVER;
}

struct fuse_entry_param entered_entry(const struct entered *entered, const struct inode *inode)
{
	struct fuse_entry_param entry = { .attr_timeout = cache_time(),
					  .entry_timeout = cache_time() };

	if (!inode)
		return entry;
	modules_stat(entered->call.modules, inode, &entry.attr);
	entry.ino = inode->number == NODE_MODULES ? NODE_MODULES : inode->number | entered->epoch;
	return entry;
}

int entered_reply_entry(const struct entered *entered, fuse_req_t req, struct inode *dir,
			const char *name, struct fuse_file_info *file)
{
	struct dentry *found;

	TRY(table_lookup(entered->call.modules->table, entered->call.access, dir, name, &found));
	if (!found && request_current()->header->opcode != FUSE_LOOKUP)
		return -ENOENT;

	struct inode *inode = found ? found->inode : NULL;
	const struct fuse_entry_param entry = entered_entry(entered, inode);
	if ((file ? fuse_reply_create(req, &entry, file) : fuse_reply_entry(req, &entry)) < 0 ||
	    !inode)
		return 0;
	found->unseen = false;
	inode->kernel.lookups++;
	if (file) {
		files_count_open(entered->call.modules, inode);
		inode->kernel.audited = call_audit_mark(&entered->call);
	}
	return 0;
}

int entered_reply_attributes(const struct entered *entered, fuse_req_t req,
			     const struct inode *inode)
{
	const struct fuse_entry_param entry = entered_entry(entered, inode);

	fuse_reply_attr(req, &entry.attr, entry.attr_timeout);
	return 0;
}
