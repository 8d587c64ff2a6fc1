/* URLs as text. Results are the caller's to free. */
#pragma once

#include "core/text.h"

/* Without user and password: the form for logs, keys and the lock file. An ssh user stays. */
char *pb_url_redact(const char *url);
/* The same for each URL in a text. */
char *pb_url_redact_words(const char *text);
void pb_url_redact_into(pb_buffer *output, const char *data, size_t size);
/* `url` with the user and password of `configured`, if that is on the same host; else NULL. */
char *pb_url_with_login(const char *url, const char *configured);
/* Host and port. */
char *pb_url_authority(const char *url);
/* `reference` as seen from `base`; NULL if either is malformed. */
char *pb_url_resolve(const char *base, const char *reference);
char *pb_url_escape(const char *text);
char *pb_url_unescape(const char *text);
/* The last part of the path, decoded. */
char *pb_url_file_name(const char *url);
