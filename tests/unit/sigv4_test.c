/* The requests and signatures are the worked examples of the Amazon S3 API reference. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <string.h>

#include <cmocka.h>

#include "store/backend/s3/sigv4.h"

static const struct sigv4_signer example = {
	.access_key = "AKIAIOSFODNN7EXAMPLE",
	.secret_key = "wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY",
	.region = "us-east-1",
	.time_ms = 1369353600000, /* 2013-05-24 */
};

static struct sigv4_request request_for(const char *method, const char *path)
{
	struct sigv4_request request = { .method = method, .path = path };

	strvec_add(&request.headers, "host:examplebucket.s3.amazonaws.com");
	return request;
}

static void assert_signs(struct sigv4_request *request, const char *body, const char *names,
			 const char *signature)
{
	const struct hash hash = hash_of(body, strlen(body));
	AUTO_FREE char *expected = xasprintf(
		"authorization:AWS4-HMAC-SHA256 Credential=AKIAIOSFODNN7EXAMPLE/20130524/us-east-1/"
		"s3/aws4_request,SignedHeaders=%s,Signature=%s",
		names, signature);

	sigv4_sign(&example, request, hash_hex(&hash).text);
	assert_string_equal(request->headers.items[request->headers.count - 1], expected);
	sigv4_request_release(request);
}

static void signs_a_ranged_get(void **state)
{
	struct sigv4_request request = request_for("GET", "/test.txt");

	(void)state;
	strvec_add(&request.headers, "range:bytes=0-9");
	assert_signs(&request, "", "host;range;x-amz-content-sha256;x-amz-date",
		     "f0e8bdb87c964420e857bd35b5d6ed310bd44f0170aba48dd91039c6036bdb41");
}

static void signs_a_put(void **state)
{
	struct sigv4_request request = request_for("PUT", "/test%24file.text");

	(void)state;
	strvec_add(&request.headers, "x-amz-storage-class:REDUCED_REDUNDANCY");
	strvec_add(&request.headers, "date:Fri, 24 May 2013 00:00:00 GMT");
	assert_signs(&request, "Welcome to Amazon S3.",
		     "date;host;x-amz-content-sha256;x-amz-date;x-amz-storage-class",
		     "98ad721746da40c64f1a55b78f14c238d841ea1380cd77a1b5971af0ece108bd");
}

static void signs_a_parameter_without_a_value(void **state)
{
	struct sigv4_request request = request_for("GET", "/");

	(void)state;
	sigv4_add_parameter(&request.query, "lifecycle", "");
	assert_signs(&request, "", "host;x-amz-content-sha256;x-amz-date",
		     "fea454ca298b7da1c68078a5d1bdbfbbe0d65c699e0f91ac7a200a0136783543");
}

static void sorts_the_query(void **state)
{
	struct sigv4_request request = request_for("GET", "/");

	(void)state;
	sigv4_add_parameter(&request.query, "prefix", "J");
	sigv4_add_parameter(&request.query, "max-keys", "2");
	assert_signs(&request, "", "host;x-amz-content-sha256;x-amz-date",
		     "34b48302e7b5fa45bde8084f4b7868a86f0a534bc59db6670ed5711ef69dc6f7");
}

static void presigns(void **state)
{
	RELEASE(sigv4_request) struct sigv4_request request = request_for("GET", "/test.txt");
	AUTO_FREE char *target = NULL;

	(void)state;
	sigv4_presign(&example, &request, 86400);
	target = sigv4_target(&request);
	assert_string_equal(
		target,
		"/test.txt?X-Amz-Algorithm=AWS4-HMAC-SHA256"
		"&X-Amz-Credential=AKIAIOSFODNN7EXAMPLE%2F20130524%2Fus-east-1%2Fs3%2Faws4_request"
		"&X-Amz-Date=20130524T000000Z&X-Amz-Expires=86400"
		"&X-Amz-Signature=aeeed9bbccd4d02ee5c0109b86d86835f995330da4c265957d157751f604d404"
		"&X-Amz-SignedHeaders=host");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(signs_a_ranged_get),
		cmocka_unit_test(signs_a_put),
		cmocka_unit_test(signs_a_parameter_without_a_value),
		cmocka_unit_test(sorts_the_query),
		cmocka_unit_test(presigns),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
