/* The S3 store: each call of backend.h as S3 operations. A tag is an ETag. */
#include <inttypes.h>
#include <string.h>

#include "store/backend/s3/call.h"
#include "store/util/clock.h"
#include "store/util/text.h"

/* An ETag is not always a digest, so each object carries one of its own. */
#define DIGEST_HEADER "x-amz-meta-carrel-sha256"
/* Time enough to touch a hardware key. */
#define CREDENTIAL_PROCESS_MS MINUTE_MS

struct content_range {
	uint64_t first;
	uint64_t last;
	uint64_t total;
};

static bool take_number(const char **text, char end, uint64_t *out)
{
	char *rest = NULL;

	*out = strtoull(*text, &rest, 10);
	if (rest == *text || *rest != end || *out > INT64_MAX)
		return false;
	*text = rest + 1;
	return true;
}

static bool content_range(const struct http_reply *reply, struct content_range *out)
{
	const char *text = http_header(reply, "content-range");

	if (reply->status != 206 || !text || !text_starts_with(text, "bytes "))
		return false;
	text += strlen("bytes ");
	return take_number(&text, '-', &out->first) && take_number(&text, '/', &out->last) &&
	       take_number(&text, '\0', &out->total) && out->first <= out->last &&
	       out->last < out->total;
}

static const char *check_etag(const struct s3_call *call)
{
	const char *etag = http_header(&call->reply, "etag");

	if (!etag || !*etag || strlen(etag) >= sizeof(((struct backend_tag *)0)->text))
		return "it has no usable ETag";
	return NULL;
}

static void take_tag(const struct s3_call *call, struct backend_tag *tag)
{
	const char *etag = http_header(&call->reply, "etag");

	if (tag)
		text_copy(tag->text, sizeof(tag->text), etag ? etag : "");
}

static const char *check_content(const struct s3_call *call)
{
	const struct backend_get *get = call->context;
	const char *digest = http_header(&call->reply, DIGEST_HEADER);
	const struct buf *content = call->content;
	struct content_range range;
	struct hash wanted;
	struct hash actual;

	if (call->reply.status == 206) {
		if (!content_range(&call->reply, &range) || range.first != get->offset ||
		    content->size != range.last - range.first + 1 ||
		    content->size !=
			    MIN(range.total - range.first, get->length ? get->length : UINT64_MAX))
			return "it holds another range than was asked for";
		return NULL;
	}
	if ((get->offset && content->size) || (get->length && content->size > get->length))
		return "the server ignored the range";
	if (digest && hash_parse(digest, &wanted)) {
		actual = hash_of(buf_string(content), content->size);
		if (!hash_equal(&actual, &wanted))
			return "the content does not match its checksum";
	}
	return check_etag(call);
}

/* A range past the end succeeds with no bytes, and leaves the status 416 in `call`. */
static int fetch(struct s3 *s3, const struct backend_get *get, struct buf *out,
		 struct s3_call *call, struct error *err)
{
	int result;

	*call = (struct s3_call){
		.verb = "read",
		.method = "GET",
		.key = get->key,
		.content = out,
		.limit = get->length ? get->length : get->limit,
		.check = check_content,
		.context = get,
	};
	if (get->offset > INT64_MAX)
		return 0;
	if (get->length && get->length <= INT64_MAX - get->offset)
		strvec_printf(&call->headers, "range:bytes=%" PRIu64 "-%" PRIu64, get->offset,
			      get->offset + get->length - 1);
	else if (get->offset)
		strvec_printf(&call->headers, "range:bytes=%" PRIu64 "-", get->offset);
	result = s3_call(s3, call, err);
	if (call->reply.status == 416) {
		buf_resize(out, 0);
		return 0;
	}
	if (result == 0 && out->size > call->limit)
		return error_set(err, ERROR_LIMIT, "%s in %s is larger than %s", get->key,
				 s3->base.identity, text_size(call->limit).text);
	return result;
}

static int s3_get(struct backend *backend, const struct backend_get *get, struct buf *out,
		  struct error *err)
{
	RELEASE(s3_call) struct s3_call call = { 0 };

	TRY(fetch((struct s3 *)backend, get, out, &call, err));
	take_tag(&call, get->tag);
	return 0;
}

/* Gets one byte. HEAD would do, but its errors have no body to tell a key from a bucket by. */
static int peek(struct s3 *s3, const char *key, struct s3_call *call, struct error *err)
{
	RELEASE(buf) struct buf content = { 0 };
	struct backend_get get = { .key = key, .length = 1 };

	TRY(fetch(s3, &get, &content, call, err));
	if (call->reply.status != 416)
		return 0;
	s3_call_release(call);
	get.length = 0;
	return fetch(s3, &get, &content, call, err);
}

static int s3_stat(struct backend *backend, const char *key, struct backend_item *out,
		   struct error *err)
{
	RELEASE(s3_call) struct s3_call call = { 0 };
	struct content_range range;

	TRY(peek((struct s3 *)backend, key, &call, err));
	out->size = content_range(&call.reply, &range) ? range.total : call.reply.moved;
	if (!http_header_time(&call.reply, "last-modified", &out->modified_ms))
		out->modified_ms = backend_now_ms(backend);
	return 0;
}

/* After a lost reply, the write that broke the condition may have been our own. */
static int settle_conflict(struct s3 *s3, const struct backend_put *put, const struct hash *hash,
			   bool repeated, struct error *err)
{
	RELEASE(s3_call) struct s3_call call = { 0 };
	const int found = repeated ? peek(s3, put->key, &call, err) : -ENOENT;

	if (found < 0 && found != -ENOENT)
		return found;
	if (found < 0 || !text_equal(http_header(&call.reply, DIGEST_HEADER), hash_hex(hash).text))
		return error_set(err, ERROR_CONFLICT, "another writer changed %s in %s", put->key,
				 s3->base.identity);
	take_tag(&call, put->tag);
	return 0;
}

static int s3_put(struct backend *backend, const struct backend_put *put, struct error *err)
{
	const void *data = put->data ? put->data : "";
	const struct hash hash = hash_of(data, put->size);
	RELEASE(s3_call)
	struct s3_call call = {
		.verb = "write",
		.method = "PUT",
		.key = put->key,
		.body = data,
		.body_size = put->size,
		.body_hash = &hash,
		.check = check_etag,
	};
	int result;

	strvec_printf(&call.headers, DIGEST_HEADER ":%s", hash_hex(&hash).text);
	if (put->if_absent)
		strvec_add(&call.headers, "if-none-match:*");
	if (put->if_tag)
		strvec_printf(&call.headers, "if-match:%s", put->if_tag->text);
	result = s3_call((struct s3 *)backend, &call, err);
	/* AWS answers If-Match on a deleted key with NoSuchKey. */
	if (result == -ESTALE || result == -ENOENT)
		return settle_conflict((struct s3 *)backend, put, &hash, call.repeated, err);
	TRY(result);
	take_tag(&call, put->tag);
	return 0;
}

static int s3_remove(struct backend *backend, const char *key, struct error *err)
{
	RELEASE(s3_call) struct s3_call call = { .verb = "delete", .method = "DELETE", .key = key };
	const int result = s3_call((struct s3 *)backend, &call, err);

	return result == -ENOENT ? 0 : result;
}

struct listing {
	const char *prefix; /* from the bucket's root */
	const char *token;
};

static const char *check_page(const struct s3_call *call)
{
	const struct listing *listing = call->context;
	const struct s3_document *page = &call->document;

	if (text_equal(page->truncated, "true")) {
		if (!page->next_token || text_equal(page->next_token, listing->token))
			return "the listing does not say how to go on";
	} else if (!text_equal(page->truncated, "false")) {
		return "the listing does not say whether it is complete";
	}
	for (size_t i = 0; i < page->item_count; i++)
		if (!text_starts_with(page->items[i].key, listing->prefix))
			return "the listing has a key from outside its prefix";
	return NULL;
}

static int s3_list(struct backend *backend, const char *prefix, backend_visit_fn *visit,
		   void *context, struct error *err)
{
	struct s3 *s3 = (struct s3 *)backend;
	AUTO_FREE char *whole_prefix = xasprintf("%s%s", s3->endpoint.prefix, prefix);
	AUTO_FREE char *token = NULL;

	do {
		const struct listing listing = { whole_prefix, token };
		RELEASE(s3_call)
		struct s3_call call = {
			.verb = "list",
			.method = "GET",
			.root = "ListBucketResult",
			.check = check_page,
			.context = &listing,
		};

		sigv4_add_parameter(&call.query, "list-type", "2");
		sigv4_add_parameter(&call.query, "encoding-type", "url");
		sigv4_add_parameter(&call.query, "prefix", whole_prefix);
		if (token)
			sigv4_add_parameter(&call.query, "continuation-token", token);
		TRY(s3_call(s3, &call, err));
		for (size_t i = 0; i < call.document.item_count; i++) {
			struct backend_item item = call.document.items[i];

			item.key += strlen(s3->endpoint.prefix);
			TRY(visit(context, &item, err));
		}
		free(token);
		token = text_equal(call.document.truncated, "true") ? TAKE(call.document.next_token)
								    : NULL;
	} while (token);
	return 0;
}

static int s3_presign(struct backend *backend, const struct backend_presign *presign,
		      struct backend_url *out, struct error *err)
{
	RELEASE(s3_signing) struct s3_signing signing = { 0 };
	struct s3 *s3 = (struct s3 *)backend;
	int64_t credentials_end;

	TRY(s3_signing_init(s3, presign->method, presign->key, &signing, err));
	signing.signer.time_ms = presign->issued_ms;
	if (presign->disposition) {
		sigv4_add_parameter(&signing.request.query, "response-content-disposition",
				    presign->disposition);
		sigv4_add_parameter(&signing.request.query, "response-content-type",
				    "application/octet-stream");
	}
	sigv4_presign(&signing.signer, &signing.request,
		      presign->expires_ms / SECOND_MS - presign->issued_ms / SECOND_MS);
	credentials_end = signing.credentials.expires_ms;
	out->text = s3_signing_url(s3, &signing);
	out->expires_ms = MIN(presign->expires_ms, credentials_end ? credentials_end : INT64_MAX);
	return 0;
}

static int s3_credentials(struct backend *backend, char **out_origin, struct error *err)
{
	RELEASE(credentials) struct credentials credentials = { 0 };

	TRY(keyring_get(((struct s3 *)backend)->keyring, backend_now_ms(backend), &credentials,
			err));
	*out_origin = TAKE(credentials.origin);
	return 0;
}

static void s3_release(struct backend *backend)
{
	struct s3 *s3 = (struct s3 *)backend;

	http_free(s3->http);
	keyring_free(s3->keyring);
	endpoint_release(&s3->endpoint);
	pthread_mutex_destroy(&s3->lock);
}

int s3_backend_open(const char *location, struct backend **out, struct error *err)
{
	static const struct backend_driver driver = {
		.get = s3_get,
		.put = s3_put,
		.put_file = s3_put_file,
		.stat = s3_stat,
		.remove = s3_remove,
		.list = s3_list,
		.credentials = s3_credentials,
		.presign = s3_presign,
		.release = s3_release,
	};
	struct endpoint endpoint;
	struct s3 *s3;

	TRY(endpoint_load(location, &endpoint, err));
	s3 = xcalloc(1, sizeof(*s3));
	s3->base.driver = &driver;
	s3->base.identity = endpoint_identity(&endpoint);
	s3->endpoint = endpoint;
	s3->keyring = keyring_new(CREDENTIAL_PROCESS_MS);
	s3->http = http_new(endpoint.tls, endpoint.ca_bundle, &s3->base.cancelled);
	pthread_mutex_init(&s3->lock, NULL);
	*out = &s3->base;
	return 0;
}
